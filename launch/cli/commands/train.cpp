#include "launch/cli/command.h"
#include "launch/cli/plugin_arguments.h"
#include "launch/trainer/loader_cores.h"
#include "launch/trainer/profile/breakdown.h"
#include "launch/trainer/run/run_folder.h"
#include "launch/trainer/training_job.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/signals.h"
#include "platform/core/terminal.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kDefaultProfiledSteps = 5;
constexpr int64_t kMaxProfiledSteps = 1000;

class Train final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"CONFIG", &config_, "A TOML file, or a name from `phasor configs`", true},
        {"--out DIR", &out_, "The run's folder; the same command resumes the run"},
        {"--set KEY=VALUE", &assignments_, "Override a config key"},
        plugins_.plugin(),
        {"--fork RUN", &fork_,
         "Start a new run from the full training state of this checkpoint or run"},
        {"--allow-changed-plugins", &allow_changed_plugins_,
         "Resume even if a plug-in has changed"},
        {"--dry-run", &dry_run_, "Check the config and data, print the plan, write nothing"},
        {"--ranks N", &planned_ranks_, "With --dry-run: plan for N ranks"},
        {"--memory SIZE", &planned_memory_,
         "With --dry-run: find the settings that fit a GPU of this size, such as 40GiB"},
        {"--profile", &profile_,
         "Print a step's time breakdown, and write a Perfetto trace into the run's folder"},
        {"--profile-steps N", &profiled_steps_,
         fmt::format("Profile N steps instead of {}; implies --profile", kDefaultProfiledSteps)},
        {"--json", &json_, "Print the plan or the results as JSON"}};
  }

  std::string footer() const override {
    return "Example:\n"
           "  phasor prepare synthetic --out data/synthetic\n"
           "  phasor train demo --out runs/alibi --set encoding.name=alibi\n\n"
           "`phasor help keys [WORD|TASK]` lists and searches the config keys.";
  }

  int run(const Communicator& world) override {
    if (out_.empty() && !dry_run_) fail("--out is required; see `phasor train --help`");
    const int64_t ranks = planned_ranks_.value_or(0);
    if (ranks != 0 && !dry_run_) fail("--ranks is for --dry-run; mpirun's -n starts ranks");
    if (ranks < 0 || ranks > kMaxRanks) fail("--ranks {}: expected 1 to {}", ranks, kMaxRanks);
    const uint64_t memory = planned_bytes();
    const int64_t profiled = profiled_steps_.value_or(profile_ ? kDefaultProfiledSteps : 0);
    if (profiled_steps_ && (profiled < 1 || profiled > kMaxProfiledSteps)) {
      fail("--profile-steps {}: expected 1 to {}", profiled, kMaxProfiledSteps);
    }
    if (!dry_run_) handle_job_signals();
    std::optional<RunConfig> config;
    world.together(
        [&] { config = read_run_config(config_, plugins_.after(assignments_), out_, fork_); });
    config->weights_may_be_absent = ranks > 0 || memory > 0;
    TrainingJob job(*config,
                    {out_, fork_, dry_run_, static_cast<int>(ranks), config->weights_may_be_absent,
                     allow_changed_plugins_, memory},
                    world, end_lost_job);
    if (dry_run_) {
      world.on_root([&] { print_plan(job); });
      return kExitDone;
    }
    log::info("{}", plan_text(job.plan()));
    Json breakdown;
    Json results = job.train({profiled, [&](const Json& known) { show(breakdown = known); }});
    if (!breakdown.is_null()) {
      results["profile"] = breakdown;
    } else if (profiled > 0 && world.is_root()) {
      log::warn("--profile: the job ended before any step was profiled");
    }
    if (world.is_root()) {
      note_for_job_script(results.value("reason", "") == kStopFileReason
                              ? "asked-to-stop"
                              : results.at("status").get<std::string>());
      print(results, *config);
    }
    if (results.at("status") == "diverged") return kExitFailure;
    return results.at("status") == "stopped" ? kExitResumable : kExitDone;
  }

 private:
  /// 0 without `--memory`.
  uint64_t planned_bytes() const {
    if (!planned_memory_) return 0;
    if (!dry_run_) fail("--memory is for --dry-run; a run finds its device's memory itself");
    const std::optional<uint64_t> bytes = parse_bytes(*planned_memory_);
    if (!bytes)
      fail("--memory {}: expected a size from 1KiB, with a unit up to TiB, such as 40GiB or 80GB",
           *planned_memory_);
    return *bytes;
  }

  void print_plan(const TrainingJob& job) const {
    Json plan = job.plan();
    std::string text = plan_text(plan);
    // With a feature cache, the samples that training reads may not exist yet.
    if (job.setup().hardware.device.is_cuda() && !plan.contains("feature_cache")) {
      plan["cores"] = describe_loader_cores(job.setup());
      text += "\n" + loader_cores_text(plan["cores"]);
    }
    print_result("{}\n", json_ ? dump_json(plan) : text);
  }

  void show(const Json& breakdown) const {
    log::end_progress();
    std::FILE* const stream = json_ ? stderr : stdout;
    std::fputs(profile_table(breakdown).c_str(), stream);
    std::fflush(stream);
  }

  void print(const Json& results, const RunConfig& config) const {
    const auto step = results.at("step").get<int64_t>();
    const std::string checkpoint =
        results.contains("checkpoint") ? (fs::path(out_) / results["checkpoint"]).string() : "none";
    if (json_) print_result("{}\n", dump_json(results));
    if (results.at("status") == "diverged") {
      log::write(
          log::Level::Error,
          fmt::format(
              "step {}: a loss, a gradient or a weight is not finite{}, so the run "
              "has diverged. Last good checkpoint: {}. To roll back and skip the "
              "data in between, raise train.max_rollbacks",
              step,
              config.parallel.exact ? ", or a gradient is beyond the range of train.exact" : "",
              checkpoint));
    } else if (!json_) {
      if (results.value("eval_step", int64_t{-1}) == step)
        print_result("{}", config.table(results["eval"], false));
      print_result("{} at step {}; checkpoint: {}\n", results.at("status").get<std::string>(), step,
                   checkpoint);
    }
    if (results.at("status") != "diverged" && results.contains("last_healthy_step")) {
      log::warn("the loss has been in a spike since step {}; see train.max_rollbacks",
                results["last_healthy_step"].get<int64_t>() + 1);
    }
    if (results.contains("reason")) {
      log::info("stopped because {}; the same command resumes",
                results["reason"].get<std::string>());
    }
  }

  std::string config_;
  std::string out_;
  std::string fork_;
  std::vector<std::string> assignments_;
  PluginArguments plugins_;
  std::optional<int64_t> planned_ranks_;
  std::optional<std::string> planned_memory_;
  std::optional<int64_t> profiled_steps_;
  bool profile_ = false;
  bool allow_changed_plugins_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

const CommandRegistration<Train> registration("train", "Train a model, or resume a run");

}  // namespace
}  // namespace phasor
