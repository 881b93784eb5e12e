#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "platform/distributed/waits.h"

namespace phasor {

/// A process group. Copies refer to the same group. Methods are collective unless they say
/// otherwise: all ranks call them, in the same order.
class Communicator {
 public:
  /// Defined in mpi_handle.h.
  struct Handle;

  /// This process alone. It needs no MPI.
  Communicator() = default;

  /// These are not collective. The local ones count the group's ranks on this host.
  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }

  /// Where this rank stands in the whole job, whichever group it is in.
  struct Place {
    int rank = 0;
    int size = 1;
    int local_rank = 0;
    int local_size = 1;
  };
  const Place& job() const { return job_; }
  /// "rank 3 on HOST", counted in the whole job.
  std::string who() const;

  void barrier() const;
  /// Replaces each value with its sum over the ranks.
  void all_reduce(std::span<double> values) const;
  void all_reduce(std::span<int64_t> values) const;
  int64_t all_reduce_max(int64_t value) const;
  /// The root's bytes, on every rank.
  std::string broadcast(std::string bytes) const;
  /// Every rank's bytes, in rank order, on every rank.
  std::vector<std::string> all_gather(const std::string& bytes) const;
  /// Runs a blocking MPI call, and records it in `waits` for the watchdog. A no-op with one rank.
  void call(const std::function<void(const Handle&)>& mpi) const;

  /// Runs `work`, which makes no collective call, on every rank. If it throws on any, all throw
  /// the lowest rank's error, which names that rank unless all have failed.
  void together(const std::function<void()>& work) const;
  /// Like `together`, with only the root working.
  void on_root(const std::function<void()>& work) const;

  /// A barrier with a timeout. After it has returned false, the group cannot be used again.
  bool all_arrive_within(double seconds) const;

  /// The ranks that give the same `colour`, as a group with `waits` of its own.
  Communicator split(int colour) const;
  /// The same, for a group whose waits this one's watchdog must see.
  Communicator subgroup(int colour) const;
  /// The same ranks, with separate messages (MPI_Comm_dup).
  Communicator duplicate() const;
  /// A duplicate for a background thread, which sleeps while it waits and leaves the cores to
  /// others.
  Communicator for_background() const;
  /// Makes the calls of a background duplicate throw instead of waiting. Not collective.
  void cancel() const;
  bool is_cancelled() const { return cancelled_ && *cancelled_; }

  /// Shared with all duplicates. Not collective.
  Waits& waits() const { return *waits_; }

 private:
  friend class MpiSession;
  friend class Watchdog;
  explicit Communicator(std::shared_ptr<Handle> handle);
  void share_errors(const std::function<void()>& work, bool name_the_rank) const;

  std::shared_ptr<Handle> handle_;
  std::shared_ptr<Waits> waits_ = std::make_shared<Waits>();
  std::shared_ptr<std::atomic<bool>> cancelled_;  // null in the foreground
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int local_size_ = 1;
  Place job_;
};

std::string host_name();

}  // namespace phasor
