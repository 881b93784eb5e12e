#include "launch/sweep/sweep_job.h"

#include <unistd.h>

#include "launch/sweep/record.h"
#include "launch/trainer/evaluation_job.h"
#include "launch/trainer/launch_checks.h"
#include "launch/trainer/training_job.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/device/host.h"
#include "platform/device/placement.h"
#include "platform/distributed/work_queue.h"

namespace phasor {
namespace {

// If only some ranks of a group fail, the others wait for them, and the job must end.
constexpr double kAllFailWithinSeconds = 5;
// Between the looks of a task that waits for a trial.
constexpr double kShortestPauseSeconds = 0.1;
constexpr double kLongestPauseSeconds = 5;

bool is_failure(const std::string& outcome) { return outcome == "failed" || outcome == "mistake"; }

/// A traceback is printed once, when the job ends.
void log_run_failure(const std::exception& error, const Communicator& group) {
  log::write(log::Level::Error, dynamic_cast<const PythonError*>(&error) != nullptr
                                    ? split(error.what(), '\n').front()
                                    : describe_failure(error, group));
}

void check_out(const fs::path& out) {
  if (fs::exists(out / "run.json"))
    fail("--out {}: holds a single run; choose another folder", out);
  check_writable_folder(out);
}

}  // namespace

class SweepJob::Agenda {
 public:
  Agenda(std::vector<Work> due, Tuner* tuner) : all_(std::move(due)), tuner_(tuner) {}

  /// Before the queue starts.
  std::vector<int> priorities() const { return priorities_from(0); }
  /// After the queue has finished.
  int64_t size() const { return std::ssize(all_); }

  /// A rank may hear of a place from its group's root a moment before its own thread has added it.
  Work at(int64_t place) {
    std::unique_lock lock(mutex_);
    grown_.wait(lock, [&] { return place < size(); });
    return all_[place];
  }

  std::vector<int> follow_up(int64_t place, const std::string& outcome) {
    if (tuner_ == nullptr) return {};
    const std::scoped_lock lock(mutex_);
    const size_t first = all_.size();
    for (Point& point : tuner_->conclude(all_[place].point, outcome))
      all_.push_back({std::move(point)});
    grown_.notify_all();
    return priorities_from(first);
  }

 private:
  std::vector<int> priorities_from(size_t first) const {
    std::vector<int> found;
    for (size_t place = first; place < all_.size(); ++place)
      found.push_back(tuner_ != nullptr ? tuner_->priority_of(all_[place].point) : 0);
    return found;
  }

  std::vector<Work> all_;
  Tuner* tuner_;
  std::mutex mutex_;
  std::condition_variable grown_;
};

SweepJob::SweepJob(Sweep sweep, SweepRequest request, Communicator world)
    : sweep_(std::move(sweep)),
      request_(std::move(request)),
      world_(std::move(world)),
      signs_(request_.signs.value_or(StopSigns(request_.out, 0, world_))),
      group_size_(choose_group_size()),
      threads_(set_up_threads(0, world_)) {
  require_same_build(world_);
  Checksum grid;
  for (const Point& point : sweep_.points) grid.add(dump_json(point.coordinates));
  grid.add(dump_json(sweep_.options.tune));
  require_same("a sweep with the checksum", grid.hex(), "give every rank the same config", world_);
  check_points();
  if (!request_.dry_run && std::ranges::any_of(standings_, &Standing::on_gpu))
    check_shared_gpus(world_);
}

int SweepJob::choose_group_size() const {
  const auto wanted = static_cast<int>(sweep_.options.ranks_per_run);
  if (request_.dry_run) return wanted;
  if (request_.index || world_.size() < wanted) {
    if (world_.size() != wanted)
      log::warn("a run gets {} ranks, not the {} of sweep.ranks_per_run", world_.size(), wanted);
    return world_.size();
  }
  if (world_.size() % wanted != 0) {
    fail("{} ranks do not divide into groups of sweep.ranks_per_run = {}", world_.size(), wanted);
  }
  return wanted;
}

void SweepJob::check_points() {
  const Communicator alone = world_.split(world_.rank());
  const JobOptions options{.dry_run = true,
                           .planned_ranks = group_size_,
                           .elsewhere = request_.dry_run,
                           .allow_changed_plugins = request_.allow_changed_plugins,
                           .devices = std::make_shared<Devices>(threads_)};
  if (!sweep_.options.tune.empty()) {
    tuner_ = std::make_unique<Tuner>(sweep_, request_.out, request_.index, options, alone);
  } else if (request_.index) {
    check_index(*request_.index, sweep_.points.size());
  }
  Json found;
  world_.on_root([&] {
    if (!request_.out.empty()) check_out(request_.out);
    if (tuner_) {
      found = {{"standings", tuner_->check()}, {"tuning", tuner_->tuning()}};
      sweep_ = tuner_->runs();
    }
    name_points(sweep_.points, request_.out);
    if (!tuner_) found["standings"] = survey(sweep_, request_.out, request_.index, options, alone);
    for (const Point& point : sweep_.points) found["names"].push_back(point.name);
  });
  found = Json::parse(world_.broadcast(dump_json(found)));
  if (tuner_) {
    tuner_->adopt(found["tuning"]);
    sweep_ = tuner_->runs();
  }
  found["standings"].get_to(standings_);
  for (size_t index = 0; index < standings_.size(); ++index) {
    found["names"][index].get_to(sweep_.points[index].name);
    standings_[index].mark(sweep_.points[index]);
  }
}

Json SweepJob::points() const {
  Json all = Json::array();
  const size_t indexed = tuner_ ? tuner_->indexed_runs() : standings_.size();
  for (size_t index = 0; index < standings_.size(); ++index) {
    if (standings_[index].state == "other") continue;
    const Point& point = sweep_.points[index];
    all.push_back({{"index", index < indexed ? Json(index) : Json()},
                   {"name", point.name},
                   {"state", standings_[index].state},
                   {"coordinates", point.coordinates},
                   {"memory_bytes", standings_[index].memory_bytes}});
    if (tuner_) all.back()["trial"] = sweep_.tuning->is_trial(point.coordinates);
  }
  return all;
}

std::string SweepJob::run_point(Work& work, JobOptions options, const Communicator& group) const {
  if (tuner_) {
    Json found;
    group.on_root([&] {
      found["standing"] = tuner_->prepare(work.point);
      found["name"] = work.point.name;
    });
    found = Json::parse(group.broadcast(dump_json(found)));
    found["standing"].get_to(work.standing);
    found["name"].get_to(work.point.name);
    if (!work.standing.is_due()) return work.standing.state;
  }
  const Assignment own{work.point, work.standing.origin, work.standing.precedent,
                       work.standing.stable_run};
  options.run = request_.out / work.point.name;
  if (own.evaluates()) {
    return EvaluationJob(own.origin, own.settings(), options, group).evaluate().is_null()
               ? "stopped"
               : "done";
  }
  std::optional<RunConfig> config;
  group.together([&] { config = own.config(sweep_.source, options.run); });
  TrainingJob job(*config, options, group, end_lost_job);
  log::info("{}", job.plan().at("start").get<std::string>());
  return job.train().at("status");
}

/// Returns `reason`, and this group's first `traceback` and `outcomes`: place, name and status.
Json SweepJob::work_off(Agenda& agenda) {
  const Communicator group = world_.split(world_.rank() / group_size_);
  const Communicator failures = group.duplicate();
  const Communicator idling = group.for_background();
  const Watchdog watchdog(
      world_, std::ranges::max(standings_, {}, &Standing::timeout_seconds).timeout_seconds,
      end_lost_job);
  WorkQueue queue(
      world_, agenda.priorities(), world_.size() / group_size_,
      [&] {
        signs_.set_max_minutes(has_begun_ ? max_minutes_ : 0);
        return signs_.reason();
      },
      [&](int64_t place, const std::string& outcome) { return agenda.follow_up(place, outcome); });
  JobOptions options{.allow_changed_plugins = request_.allow_changed_plugins,
                     .outside_stop = [&] { return queue.stop_reason(); },
                     .devices = std::make_shared<Devices>(threads_)};
  Json outcomes = Json::array();
  std::string traceback;
  bool has_failed = false;
  std::string for_tuner;
  const auto take = [&] {
    return idling.all_reduce_max(group.is_root() ? queue.take(has_failed, for_tuner).value_or(-1)
                                                 : -1);
  };
  for (int64_t place = take(); place >= 0; place = take()) {
    has_begun_ = true;
    has_failed = false;
    Work work = agenda.at(place);
    const log::Styled style({.muted = !group.is_root(), .prefix = "[" + work.point.name + "] "});
    const Stopwatch clock;
    std::string status;
    try {
      status = run_point(work, options, group);
      if (tuner_) group.on_root([&] { for_tuner = tuner_->outcome_of(work.point, status); });
      log::info("{} after {}", status, format_duration(clock.seconds()));
    } catch (const std::exception& error) {
      if (!failures.all_arrive_within(kAllFailWithinSeconds)) throw;
      // No other group would fare better with an exception in Python, so none tries it again.
      has_failed = dynamic_cast<const PythonError*>(&error) == nullptr;
      if (!has_failed && traceback.empty()) traceback = "[" + work.point.name + "] " + error.what();
      if (group.is_root()) log_run_failure(error, group);
      status = dynamic_cast<const UserError*>(&error) != nullptr ? "mistake" : "failed";
      if (tuner_) for_tuner = tuner_->outcome_of(work.point, status);
      const Waits::Scope watched(world_.waits());  // NCCL's abort can hang too.
      options.devices->abort_collectives();
      options.devices = std::make_shared<Devices>(threads_);
    }
    outcomes.push_back({{"place", place}, {"name", work.point.name}, {"status", status}});
  }
  if (group.is_root() && queue.has_retired()) {
    const log::Styled aloud({});
    log::warn("the group of {} has retired, since its runs kept failing; check that host",
              group.who());
  }
  queue.finish();
  return {{"outcomes", outcomes}, {"reason", queue.stop_reason()}, {"traceback", traceback}};
}

void SweepJob::run_all(std::vector<Work> due, Ending& ending) {
  Agenda agenda(std::move(due), tuner_.get());
  const Json own = work_off(agenda);
  std::map<int64_t, std::pair<std::string, std::string>> outcomes;
  for (const std::string& part : world_.all_gather(dump_json(own["outcomes"]))) {
    for (const Json& outcome : Json::parse(part)) {
      const int64_t place = outcome["place"];
      if (!outcomes.contains(place) || is_failure(outcomes[place].second))
        outcomes[place] = {outcome["name"].get<std::string>(),
                           outcome["status"].get<std::string>()};
    }
  }
  const std::string traceback = std::ranges::max(world_.all_gather(own["traceback"]));
  if (ending.traceback.empty()) ending.traceback = traceback;
  for (int64_t place = 0; place < agenda.size(); ++place) {
    const auto [name, outcome] =
        outcomes.try_emplace(place, agenda.at(place).point.name, "stopped").first->second;
    if (is_failure(outcome)) ending.failed.push_back(name);
    if (outcome == "failed") ending.are_mistakes = false;
    if (outcome != "stopped" && !is_failure(outcome)) continue;
    if (ending.stop_reason.empty()) ending.stop_reason = own["reason"].get<std::string>();
    if (ending.stop_reason.empty() && outcome == "stopped")
      ending.stop_reason = read_results(request_.out / name).value("reason", "of " + name);
  }
}

void SweepJob::run_tuned_task(Ending& ending) {
  std::string told;
  for (double pause = kShortestPauseSeconds; ending.stop_reason.empty();) {
    Json turn;
    world_.on_root([&] {
      const auto [run, awaited] = tuner_->next_turn();
      turn = {{"tuning", tuner_->tuning()}, {"awaited", awaited}};
      if (run) turn["run"] = *run;
    });
    turn = Json::parse(world_.broadcast(dump_json(turn)));
    tuner_->adopt(turn["tuning"]);
    if (turn.contains("run")) {
      run_all({Work{tuner_->runs().points.at(turn["run"])}}, ending);
      continue;
    }
    const std::string awaited = turn["awaited"];
    if (awaited.empty()) return;
    signs_.set_max_minutes(max_minutes_);
    ending.stop_reason = std::ranges::max(world_.all_gather(signs_.reason()));
    if (!ending.stop_reason.empty()) return;
    // The job script gives the GPUs back, and launches this task again later.
    if (world_.all_reduce_max(std::getenv("PHASOR_LAUNCH") != nullptr ? 1 : 0) > 0) {
      ending.stop_reason = fmt::format("another job is running the trial {}", awaited);
      ending.is_waiting = true;
      return;
    }
    if (std::exchange(told, awaited) != awaited)
      log::info("waiting for the trial {}, which another job is running", awaited);
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    pause = std::min(1.5 * pause, kLongestPauseSeconds);
  }
}

void SweepJob::record(const std::string& reason) {
  world_.on_root([&] {
    if (tuner_) {
      tuner_->record(reason);
      return;
    }
    const auto lock = lock_sweep(request_.out);
    write_sweep_record(sweep_, request_.out, reason);
  });
}

SweepJob::Ending SweepJob::run() {
  std::vector<Work> due;
  for (size_t index = 0; index < standings_.size(); ++index) {
    const Standing& standing = standings_[index];
    if (standing.is_due()) due.push_back({sweep_.points[index], standing});
    // In a tuned sweep, any run may lead to another.
    const double own = standing.is_due() || tuner_ ? standing.max_minutes : 0;
    if (own > 0 && (max_minutes_ == 0 || own < max_minutes_)) max_minutes_ = own;
  }
  record("");
  // A host that cannot reach the folder fails in its runs, and retires.
  if (access((request_.out / ".lock").c_str(), W_OK) == 0) guard_.emplace(request_.out);
  const auto waiting = std::ranges::count(standings_, "waiting", &Standing::state);
  log::info("{} of {} runs to do{}, on {} x {} ranks", std::ssize(due) + waiting,
            sweep_.points.size(),
            waiting > 0 ? fmt::format(" ({} once their arms are tuned)", waiting) : "",
            world_.size() / group_size_, group_size_);
  Ending ending;
  if (tuner_ && request_.index) {
    run_tuned_task(ending);
  } else if (due.empty()) {
    return {};
  } else {
    run_all(std::move(due), ending);
  }
  record(ending.is_waiting ? "" : ending.stop_reason);
  // The other jobs of an array have yet to see the file.
  if (!request_.index) signs_.acknowledge();
  return ending;
}

}  // namespace phasor
