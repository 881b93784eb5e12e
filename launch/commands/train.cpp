#include "launch/cli/command.h"
#include "launch/run/training_job.h"
#include "launch/tasks/text_evaluation.h"
#include "platform/config/reference.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

class Train final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"CONFIG", &config_, "A TOML file", true},
            {"--out", &out_, "The run's folder; the same command again resumes it"},
            {"--set", &assignments_, "key=value, over the config; may be repeated"},
            {"--fork", &fork_, "Start a new run from the whole state of this checkpoint or run"},
            {"--dry-run", &dry_run_, "Check everything, print the plan and write nothing"},
            {"--json", &json_, "Print the plan or the results as JSON"}};
  }

  std::string footer() const override {
    return "Config keys (`phasor encodings list` has each encoding's own):\n" +
           keys_as_text(run_keys());
  }

  int run(const Communicator& world) override {
    if (out_.empty() && !dry_run_) fail("--out is required; see `phasor train --help`");
    const RunConfig config = read_run_config(config_, assignments_);
    TrainingJob job(config, {out_, fork_, dry_run_}, world);
    if (dry_run_) {
      const Json plan = job.plan();
      if (world.is_root()) fmt::print("{}\n", json_ ? dump_json(plan) : plan_text(plan));
      return kExitDone;
    }
    log::info("{}", plan_text(job.plan()));
    const Json results = job.train();
    if (world.is_root()) print(results);
    if (results.at("status") == "diverged") return kExitFailure;
    return results.at("status") == "stopped" ? kExitResumable : kExitDone;
  }

 private:
  void print(const Json& results) const {
    const auto step = results.at("step").get<int64_t>();
    const std::string checkpoint =
        results.contains("checkpoint") ? (fs::path(out_) / results["checkpoint"]).string() : "none";
    if (json_) fmt::print("{}\n", dump_json(results));
    if (results.at("status") == "diverged") {
      log::write(
          log::Level::Error,
          fmt::format("step {}: the loss, its gradient or a weight is not finite, so the run "
                      "stops. Last good checkpoint: {}",
                      step, checkpoint));
    } else if (!json_) {
      if (results.contains("eval")) fmt::print("{}", evaluation_table(results["eval"], false));
      fmt::print("{} at step {}; checkpoint: {}\n", results.at("status").get<std::string>(), step,
                 checkpoint);
    }
  }

  std::string config_;
  std::string out_;
  std::string fork_;
  std::vector<std::string> assignments_;
  bool dry_run_ = false;
  bool json_ = false;
};

const CommandRegistration<Train> registration("train", "Train a model, or resume its run");

}  // namespace
}  // namespace phasor
