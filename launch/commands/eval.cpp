#include "launch/cli/command.h"
#include "launch/run/evaluation_job.h"
#include "launch/tasks/evaluation_table.h"

namespace phasor {
namespace {

class Eval final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A run (its latest checkpoint), a checkpoint or an imported model", true},
        {"--set", &assignments_,
         "key=value: eval.*, data.path, train.device, an encoding's option"},
        {"--by-position", &by_position_, "Also print the loss by position in the window"},
        {"--json", &json_, "Print JSON, which always has the loss by position"}};
  }

  int run(const Communicator& world) override {
    EvaluationJob job(path_, parse_overrides(assignments_), {}, world);
    const Json results = job.evaluate();
    if (world.is_root()) {
      fmt::print("{}", json_ ? dump_json(results) + "\n"
                             : evaluation_table(results["eval"], by_position_));
    }
    return kExitDone;
  }

 private:
  std::string path_;
  std::vector<std::string> assignments_;
  bool by_position_ = false;
  bool json_ = false;
};

const CommandRegistration<Eval> registration(
    "eval", "Measure perplexity, passkey retrieval and multiple choice");

}  // namespace
}  // namespace phasor
