#include "datasets/text/synthetic.h"
#include "launch/cli/command.h"
#include "launch/commands/prepare_summary.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

class PrepareSynthetic : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"--out", &out_, "The folder to write", true},
            {"--seed", &seed_, "Chooses the words"},
            {"--documents", &documents_, "Training documents, of 1,001 tokens each"},
            {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "Each random word is followed by its copy: kdbp=kdbp amcc=amcc";
  }

  int run(const Communicator& world) override {
    if (seed_ < 0) fail("--seed: expected 0 or more, found {}", seed_);
    prepare_synthetic({out_, static_cast<uint64_t>(seed_), documents_}, world);
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 private:
  std::string out_;
  int64_t seed_ = 0;
  int64_t documents_ = SyntheticOptions().documents;
  bool json_ = false;
};

const CommandRegistration<PrepareSynthetic> registration(
    "prepare synthetic", "Generate text that cannot be predicted without position");

}  // namespace
}  // namespace phasor
