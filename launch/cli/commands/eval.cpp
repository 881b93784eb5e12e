#include "launch/cli/command.h"
#include "launch/trainer/evaluation_job.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Eval final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A run (its latest checkpoint), a checkpoint or an imported model", true},
        {"--set", &assignments_,
         "key=value: eval.*, data.path, model.weights, train.device, an encoding's option"},
        {"--by-position,--by-layer,--by-class,--by-task", &in_detail_,
         "Also print the loss by position in a text, attention by layer in images, the score of "
         "each "
         "class in masks or boxes, or a video benchmark's tasks"},
        {"--dry-run", &dry_run_, "Check everything, print the plan and score nothing"},
        {"--json", &json_, "Print JSON, which always has those"}};
  }

  int run(const Communicator& world) override {
    EvaluationJob job(path_, parse_overrides(assignments_), {}, world);
    if (dry_run_) {
      if (world.is_root())
        print_result("{}\n", json_ ? dump_json(job.plan()) : evaluation_plan_text(job.plan()));
      return kExitDone;
    }
    const Json results = job.evaluate();
    if (world.is_root()) {
      print_result("{}", json_ ? dump_json(results) + "\n"
                               : job.config().table(results["eval"], in_detail_));
    }
    return kExitDone;
  }

 private:
  std::string path_;
  std::vector<std::string> assignments_;
  bool in_detail_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

const CommandRegistration<Eval> registration(
    "eval", "Score a model on held-out data at any size, or on benchmarks");

}  // namespace
}  // namespace phasor
