#include "launch/arena/leaderboard.h"

#include <fmt/ranges.h>

#include "platform/core/error.h"
#include "platform/core/installation.h"

namespace phasor {
namespace {

/// The runs of a stage's folder, which may hold other encodings and seeds too.
class StageResults {
 public:
  StageResults(const StageSweep& stage, const std::vector<Entrant>& entrants)
      : runs_(read_runs({stage.folder}).all), arms_(form_arms(runs_)) {
    std::set<std::string> seeds;
    for (const Point& point : stage.sweep.points) seeds.insert(point.value_of("seed").value());
    for (Arm& arm : arms_) {
      std::erase_if(arm.runs, [&](const RunSummary* run) {
        return !seeds.contains(std::to_string(run->seed.value_or(0)));
      });
    }
    for (const Entrant& entrant : entrants) {
      const auto is_own = [&](const Arm& arm) {
        return !arm.runs.empty() && arm.coordinates.contains(kVariant) &&
               arm.coordinates.at(kVariant) == entrant.variant;
      };
      if (std::ranges::count_if(arms_, is_own) != 1) {
        fail("{}: the runs of {} there are not those of one config; remove that folder",
             stage.folder, entrant.label);
      }
      by_entrant_.push_back(&*std::ranges::find_if(arms_, is_own));
    }
  }

  const Arm& arm_of(size_t entrant) const { return *by_entrant_[entrant]; }

  /// `measure` with what `value_of` finds in each run.
  Measure filled(Measure measure,
                 const std::function<std::optional<double>(const RunSummary&)>& value_of) const {
    for (const Arm* arm : by_entrant_) {
      std::map<int64_t, double>& values = measure.values.emplace_back();
      for (const RunSummary* run : arm->runs) {
        if (const auto value = run->status == "done" ? value_of(*run) : std::nullopt)
          values[run->seed.value_or(0)] = *value;
      }
      if (values.size() < arm->runs.size()) values.clear();
    }
    return measure;
  }

  /// Those of one name that any entrant has, from the smallest size to the largest.
  std::set<Metric> metrics_called(const std::string& name) const {
    std::set<Metric> found;
    for (const Arm* arm : by_entrant_) {
      for (const auto& [run, eval] : evaluations_of(*arm, arm->step)) {
        for (const auto& [metric, figure] : figures_of(*eval)) {
          if (metric.name() == name) found.insert(metric);
        }
      }
    }
    return found;
  }

 private:
  std::vector<RunSummary> runs_;
  std::vector<Arm> arms_;
  std::vector<const Arm*> by_entrant_;
};

void add_quality_measures(Leaderboard& board, const StageResults& results,
                          const RankedMetric& ranked) {
  const std::set<Metric> metrics = results.metrics_called(ranked.name);
  if (metrics.empty()) {
    board.notes.push_back(fmt::format("No run has a figure for {}.", ranked.title));
    return;
  }
  for (const Metric& metric : std::set{*metrics.begin(), *metrics.rbegin()}) {
    board.add(results.filled(
        {.id = metric.size ? fmt::format("{}@{}", ranked.title, *metric.size) : ranked.title,
         .group = metric == *metrics.begin() ? MeasureGroup::TrainingSize : MeasureGroup::Beyond,
         .lower_is_better = metric.lower_is_better(),
         .resolution = ranked.resolution,
         .decimals = ranked.decimals},
        [&](const RunSummary& run) -> std::optional<double> {
          if (!run.counts()) return std::nullopt;
          const auto figures = figures_of(run.evaluations.rbegin()->second);
          if (!figures.contains(metric)) return std::nullopt;
          return figures.at(metric).value * ranked.scale;
        }));
  }
}

void add_cost_measures(Leaderboard& board, const StageResults& results) {
  const auto add = [&](Measure measure, const char* fact, double unit, double share) {
    measure = results.filled(std::move(measure), [&](const RunSummary& run) {
      return run.facts.contains(fact) ? std::optional(run.facts.at(fact) / unit) : std::nullopt;
    });
    const std::optional<Estimate> least = measure.of(measure.leader());
    if (!least) return;
    measure.resolution = share * least->mean;
    board.add(measure);
  };
  add({.id = "step_ms", .decimals = 1}, "step_seconds", 1e-3, 0.03);
  add({.id = "memory_mib", .decimals = 1, .is_exact = true}, "peak_tensor_bytes", 1 << 20, 0.03);
  add({.id = "parameters", .is_exact = true}, "encoding_parameters", 1, 0);
}

void note_weak_footing(Leaderboard& board, const StageResults& results, const std::string& stage) {
  std::map<std::string, std::vector<std::string>> by_fault;
  for (size_t entrant = 0; entrant < board.entrants.size(); ++entrant) {
    const Arm& arm = results.arm_of(entrant);
    const std::string& label = board.entrants[entrant].label;
    if (const auto lost = std::ranges::count_if(
            arm.runs, [](const auto* run) { return run->status != "done"; })) {
      by_fault["seeds diverged, which leaves no figure and the last rank,"].push_back(
          fmt::format("{} ({} of {})", label, lost, arm.runs.size()));
    }
    if (arm.tuned() != nullptr &&
        std::ranges::any_of(arm.tuned()->search.keys,
                            [](const auto& key) { return key.second.edge == "limit"; }))
      by_fault["the best learning rate is the highest or lowest tried"].push_back(label);
  }
  for (const auto& [fault, labels] : by_fault)
    board.notes.push_back(fmt::format("On {}, {} for {}.", stage, fault, fmt::join(labels, ", ")));
}

}  // namespace

Leaderboard read_leaderboard(const ArenaRequest& request, const std::vector<StageSweep>& stages) {
  const Battery& battery = request.battery;
  Leaderboard board{fmt::format("Arena: {}, size {}", battery.task, battery.size),
                    request.entrants};
  board.notes.push_back(fmt::format("Battery version {}, run by Phasor {} ({}).", kBatteryVersion,
                                    version(), commit()));
  if (!request.assignments.empty()) {
    board.notes.push_back(fmt::format("The battery was changed with --set {}.",
                                      fmt::join(request.assignments, ", ")));
  }
  for (const StageSweep& own : stages) {
    if (own.stage.takes_data && own.stage.generate && request.data.empty()) {
      board.notes.push_back(fmt::format(
          "The stage {} has generated data; --data gives it real data.", own.stage.name));
    } else if (own.stage.takes_data) {
      board.notes.push_back(fmt::format("The data of the stage {} has the fingerprint {}.",
                                        own.stage.name, own.fingerprint));
    }
    const StageResults results(own, board.entrants);
    for (const RankedMetric& ranked : own.stage.metrics)
      add_quality_measures(board, results, ranked);
    if (own.stage.name == kCostStage) add_cost_measures(board, results);
    note_weak_footing(board, results, own.stage.name);
  }
  if (board.measures.empty() || board.measures[0].group == MeasureGroup::Cost)
    fail("no run has a score, so there is nothing to rank; see the reports in {}",
         request.out / "sweeps");
  return board;
}

}  // namespace phasor
