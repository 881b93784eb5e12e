#include "launch/cli/command.h"
#include "launch/cli/plugin_arguments.h"
#include "launch/cli/sweep_ending.h"
#include "launch/report/report.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/signals.h"
#include "platform/core/terminal.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

class SweepCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"CONFIG", &config_,
             "A TOML file with [sweep.grid] or [[sweep.variant]], or a name from `phasor configs`",
             true},
            {"--out DIR", &request_.out, "Folder for the runs; the same command resumes them"},
            {"--set KEY=VALUE", &assignments_, "Override a config key in every run"},
            plugins_.plugin(),
            {"--index N", &index_, "Run only point N, from 0, as a task of a job array"},
            {"--allow-changed-plugins", &request_.allow_changed_plugins,
             "Resume even if a plug-in has changed"},
            {"--dry-run", &request_.dry_run, "Check and list the points; write nothing"},
            {"--json", &json_, "Print the points or the report as JSON"}};
  }

  std::string footer() const override {
    return "Example:\n  phasor sweep demo-sweep --out runs/sweep --dry-run\n\n"
           "`phasor help keys sweep` lists the keys that a sweep adds to a run's.";
  }

  int run(const Communicator& world) override {
    if (request_.out.empty() && !request_.dry_run)
      fail("--out is required; see `phasor sweep --help`");
    if (index_ && *index_ < 0) fail("--index {}: expected at least 0", *index_);
    request_.index = index_;
    if (!request_.dry_run) handle_job_signals();
    Sweep sweep;
    world.together([&] { sweep = read_sweep(config_, plugins_.after(assignments_)); });
    SweepJob job(std::move(sweep), request_, world);
    if (request_.dry_run) {
      if (world.is_root()) list(job.points());
      return kExitDone;
    }
    return end_sweeps(job.run(), world, [&] {
      print_result("{}", write_report({.folders = {request_.out}, .json = json_}));
    });
  }

 private:
  void list(const Json& points) const {
    if (json_) {
      print_result("{}\n", dump_json({{"points", points}}));
      return;
    }
    print_result("{:>5}  {:<8}  {:>9}  {}\n", "index", "state", "memory", "run");
    for (const Json& point : points) {
      const auto bytes = point["memory_bytes"].get<uint64_t>();
      print_result("{:>5}  {:<8}  {:>9}  {}\n",
                   point["index"].is_null() ? "-" : point["index"].dump(),
                   point["state"].get<std::string>(), bytes > 0 ? format_bytes(bytes) : "",
                   point["name"].get<std::string>());
    }
    const auto trials = std::ranges::count_if(points, [](const Json& point) {
      return point.value("trial", false) && !point["index"].is_null();
    });
    if (trials > 0 && !index_) {
      log::info("points 0 to {} are trials; any others run at the best values of their arm",
                trials - 1);
    }
  }

  std::string config_;
  std::vector<std::string> assignments_;
  PluginArguments plugins_;
  std::optional<int64_t> index_;
  SweepRequest request_;
  bool json_ = false;
};

const CommandRegistration<SweepCommand> registration("sweep",
                                                     "Run a grid of configs, or resume it");

}  // namespace
}  // namespace phasor
