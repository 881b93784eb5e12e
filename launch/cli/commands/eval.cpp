#include "launch/cli/command.h"
#include "launch/cli/plugin_arguments.h"
#include "launch/trainer/evaluation_job.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Eval final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A run (its latest checkpoint), a checkpoint or an imported model", true},
        {"--set KEY=VALUE", &assignments_,
         "Override eval.*, data.path, model.weights, the device or layout, the encoding or its "
         "options"},
        plugins_.plugin(),
        plugins_.trust(),
        {"--by-position,--by-layer,--by-class,--by-task", &in_detail_,
         "Also print loss by position (text), attention by layer (images), scores by class (masks, "
         "boxes) or by task (video benchmarks)"},
        {"--dry-run", &dry_run_, "Check the config and print the plan; evaluate nothing"},
        {"--json", &json_, "Print JSON, which includes these details"}};
  }

  int run(const Communicator& world) override {
    EvaluationJob job(path_, parse_overrides(plugins_.after(assignments_)),
                      {.trusts_code = plugins_.trusts_code}, world);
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
  PluginArguments plugins_;
  bool in_detail_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

const CommandRegistration<Eval> registration(
    "eval", "Evaluate a model at any length or resolution, or on benchmarks");

}  // namespace
}  // namespace phasor
