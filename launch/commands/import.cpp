#include "checkpoints/new_folder.h"
#include "launch/cli/command.h"
#include "launch/exchange/import_gpt2.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

class Import : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SRC", &source_,
             "hf:OWNER/NAME, or a folder with config.json, tokenizer.json and safetensors", true},
            {"--out", &out_, "The checkpoint folder to write; new or empty", true}};
  }

  std::string footer() const override {
    return "Example:\n  phasor import hf:openai-community/gpt2 --out imported/gpt2";
  }

  int run(const Communicator& world) override {
    world.on_root([&] {
      require_free_folder(out_);
      const Checkpoint model = import_gpt2(source_);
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
};

const CommandRegistration<Import> registration("import",
                                               "Turn a Hugging Face GPT-2 into a checkpoint");

}  // namespace
}  // namespace phasor
