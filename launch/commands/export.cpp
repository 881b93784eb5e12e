#include "checkpoints/checkpoint.h"
#include "launch/cli/command.h"
#include "launch/exchange/export_gpt2.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

class Export : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"RUN", &run_, "A checkpoint, or a run folder for its latest one", true},
            {"--out", &out_, "The folder to write; new or empty", true}};
  }

  std::string footer() const override {
    return "transformers' GPT-2 has a table of positions, so the encoding must be learned or none.";
  }

  int run(const Communicator& world) override {
    world.on_root([&] {
      const fs::path checkpoint = find_checkpoint(run_);
      export_gpt2(checkpoint, out_);
      log::info("exported {} to {}", checkpoint, out_);
    });
    return kExitDone;
  }

 private:
  std::string run_;
  std::string out_;
};

const CommandRegistration<Export> registration("export", "Write a model as a Hugging Face GPT-2");

}  // namespace
}  // namespace phasor
