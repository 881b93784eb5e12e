#include <fmt/ranges.h>

#include <ranges>

#include "encodings/core/registry.h"
#include "launch/arena/leaderboard.h"
#include "launch/cli/command.h"
#include "launch/cli/sweep_ending.h"
#include "platform/core/error.h"
#include "platform/core/signals.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

void require_one_of(const char* flag, const std::string& value, const Words& choices) {
  if (std::ranges::count(choices, value) == 0)
    fail("{} {}: expected one of {}", flag, value, fmt::join(choices, ", "));
}

Words encoding_words() {
  const auto names = std::views::keys(encoding_kinds());
  return {names.begin(), names.end()};
}

class ArenaCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"ENCODING", &newcomers_,
         "Plug-ins (.py or .so), or names with any options, as in rope:base=500"},
        {"--out DIR", &request_.out,
         "Folder for the data, runs and leaderboard; finished runs in it are reused", true},
        {"--against NAMES", &against_,
         "Rivals, with commas between, or all (default: four common ones)", false, encoding_words},
        {"--task TASK", &task_,
         "text, image or video (default: the first that the encodings are made for)", false,
         [] { return kArenaTasks; }},
        {"--size SIZE", &size_, "cpu, gpu or cluster", false, [] { return kArenaSizes; }},
        {"--data PATH", &request_.data, "Your corpus or images, or a folder from `phasor prepare`"},
        {"--stage NAME", &stages_, "Run only these stages of the battery"},
        {"--plugin FILE", &libraries_, "Make this plug-in's encodings known, to name them"},
        {"--set KEY=VALUE", &request_.assignments,
         "Override a config key in every run; the leaderboard says so"},
        {"--dry-run", &dry_run_, "Prepare the data, check every run and count those to do"},
        {"--json", &json_, "Print the leaderboard or the plan as JSON"}};
  }

  std::string footer() const override {
    return "Each encoding gets its own best learning rate on validation data, and is then scored "
           "with three seeds on test data. Under mpirun, ranks take runs in parallel. If it is "
           "interrupted, the same command resumes.\n"
           "Example:\n  mpirun -n 2 phasor arena my_fox.py --out runs/arena";
  }

  int run(const Communicator& world) override {
    if (!dry_run_) handle_job_signals();
    world.together([&] { choose_battery(); });
    ArenaJob job(request_, world);
    if (dry_run_) {
      if (world.is_root()) print_plan(job.plan());
      return kExitDone;
    }
    const SweepJob::Ending ending = job.run();
    return end_sweeps(ending, world, [&] {
      if (!ending.stop_reason.empty() || !ending.failed.empty()) return;
      Leaderboard board = read_leaderboard(request_, job.stages());
      if (!stages_.empty())
        board.notes.push_back(fmt::format("Only these stages ran: {}.", fmt::join(stages_, ", ")));
      const fs::path folder = request_.out / fmt::format("{}-{}", request_.battery.task, size_);
      print_result("{}", write_leaderboard(board, folder, json_));
    });
  }

 private:
  void choose_battery() {
    if (newcomers_.empty() && against_.empty())
      fail("expected an encoding or a plug-in, or --against; see `phasor arena --help`");
    require_one_of("--size", size_, kArenaSizes);
    if (task_) require_one_of("--task", *task_, kArenaTasks);
    request_.entrants = read_entrants(newcomers_, libraries_);
    Battery& battery = request_.battery;
    battery =
        battery_for(task_ ? *task_ : task_of(request_.entrants), size_, !request_.data.empty());
    add_rivals(request_.entrants, against_, battery);
    keep_chosen_stages(battery.stages);
    if (!request_.data.empty() && std::ranges::none_of(battery.stages, &BatteryStage::takes_data))
      fail("--data: all of these stages generate their own data");
  }

  void keep_chosen_stages(std::vector<BatteryStage>& all) const {
    if (stages_.empty()) return;
    Words names;
    for (const BatteryStage& stage : all) {
      if (!stage.metrics.empty()) names.push_back(stage.name);
    }
    for (const std::string& name : stages_) require_one_of("--stage", name, names);
    std::vector<BatteryStage> kept;
    for (size_t index = 0; index < all.size(); ++index) {
      if (std::ranges::count(stages_, all[index].name) == 0) continue;
      if (all[index].continues) kept.push_back(all[index - 1]);
      kept.push_back(all[index]);
    }
    all = kept;
  }

  void print_plan(const Json& plan) const {
    if (json_) {
      print_result("{}\n", dump_json({{"stages", plan}}));
      return;
    }
    print_result("{:<18} {:>5} {:>5}  {}\n", "stage", "runs", "due", "folder");
    for (const Json& stage : plan) {
      print_result("{:<18} {:>5} {:>5}  {}\n", stage["stage"].get<std::string>(),
                   stage["runs"].get<int64_t>(), stage["due"].get<int64_t>(),
                   stage["folder"].get<std::string>());
    }
  }

  Words newcomers_;
  Words against_;
  Words libraries_;
  Words stages_;
  std::optional<std::string> task_;
  std::string size_ = "cpu";
  ArenaRequest request_;
  bool dry_run_ = false;
  bool json_ = false;
};

const CommandRegistration<ArenaCommand> registration(
    "arena", "Rank encodings against their rivals on a fixed battery");

}  // namespace
}  // namespace phasor
