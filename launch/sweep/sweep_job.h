#pragma once

#include <atomic>

#include "launch/sweep/tuner.h"
#include "launch/trainer/interruption.h"
#include "platform/core/folder_lock.h"

namespace phasor {

struct SweepRequest {
  fs::path out;
  std::optional<size_t> index;  ///< Of the one point to run, on all ranks.
  bool dry_run = false;
  bool allow_changed_plugins = false;
  /// Those of a larger job that the sweep is part of, in place of its own folder's.
  std::optional<StopSigns> signs;
};

/// One launch of a sweep. Every method is collective.
class SweepJob {
 public:
  /// Checks every point, but runs none.
  SweepJob(Sweep sweep, SweepRequest request, Communicator world);

  /// By point: `index`, `name`, `state`, `coordinates` and `memory_bytes`, and in a tuned sweep
  /// `trial`. A trial beyond the grid has a null index.
  Json points() const;

  struct Ending {
    /// Why runs are left to do; empty if none is.
    std::string stop_reason;
    std::vector<std::string> failed;
    /// Whether each of those has failed by the user's mistake, which another launch would repeat.
    bool are_mistakes = true;
    /// That of an exception in a Python plug-in, if there was one.
    std::string traceback;
    /// It has stopped so as not to idle while another task of its array runs a trial.
    bool is_waiting = false;
  };
  /// Groups of ranks take the points that are due from a queue.
  Ending run();

 private:
  struct Work {
    Point point;
    Standing standing;
  };
  /// The work of one queue, by place. It grows as tuned arms go on.
  class Agenda;

  int choose_group_size() const;
  void check_points();
  /// Returns its status.
  std::string run_point(Work& work, JobOptions options, const Communicator& group) const;
  Json work_off(Agenda& agenda);
  void run_all(std::vector<Work> due, Ending& ending);
  void run_tuned_task(Ending& ending);
  void record(const std::string& reason);

  Sweep sweep_;
  SweepRequest request_;
  Communicator world_;
  StopSigns signs_;
  int group_size_;
  int threads_;
  std::vector<Standing> standings_;
  std::unique_ptr<Tuner> tuner_;
  double max_minutes_ = 0;
  /// However long the checks have taken, every launch does some work.
  std::atomic<bool> has_begun_ = false;
  std::optional<FolderGuard> guard_;
};

}  // namespace phasor
