#include "launch/tools/convert/import.h"

#include "checkpoints/new_folder.h"
#include "launch/cli/command.h"
#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/device/arena.h"

namespace phasor {
namespace {

class Import : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SRC", &source_,
             "hf:OWNER/NAME[@REVISION], a model's folder, or one .safetensors, .bin or .pth file",
             true},
            {"--out DIR", &out_, "Output checkpoint folder; new or empty", true},
            {"--set KEY=VALUE", &assignments_,
             "Supply what the model's files do not say, such as encoding.name, model.heads, "
             "data.mean or chat.format"}};
  }

  std::string footer() const override {
    return "Examples:\n  phasor import hf:openai-community/gpt2 --out imported/gpt2\n"
           "  phasor import hf:google/vit-base-patch16-224 --out imported/vit";
  }

  int run(const Communicator& world) override {
    // malloc would reuse little of the freed tensors' memory.
    keep_freed_tensor_memory();
    world.on_root([&] {
      require_free_folder(out_);
      const Checkpoint model = import_model(source_, parse_overrides(assignments_));
      write_checkpoint(out_, model);
      int64_t parameters = 0;
      for (const auto& [name, weight] : model.groups.at("model")) parameters += weight.numel();
      log::info("imported {} parameters into {}", format_count(static_cast<double>(parameters)),
                out_);
    });
    return kExitDone;
  }

 private:
  std::string source_;
  std::string out_;
  std::vector<std::string> assignments_;
};

const CommandRegistration<Import> registration(
    "import", "Convert a pretrained language or image model to a checkpoint");

}  // namespace
}  // namespace phasor
