#pragma once

#include <condition_variable>
#include <optional>
#include <thread>

#include "platform/comm/communicator.h"

namespace phasor {

/// Hands the numbers below `count` to the ranks that ask, each once and in order, and spreads a
/// request to stop. A thread on every rank meets the others many times a second, so no rank waits
/// for another's work.
class WorkQueue {
 public:
  /// `wants_stop` gives this rank's reason to stop the job, or nothing. The thread calls it.
  /// Collective.
  WorkQueue(const Communicator& ranks, int64_t count, std::function<std::string()> wants_stop);
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue();

  /// Nothing if all are taken, or the job is stopping.
  std::optional<int64_t> take();
  /// Empty until some rank has wanted to stop.
  std::string stop_reason() const;
  /// Returns once all ranks have called it.
  void finish();

 private:
  enum class Wish : char { None = '-', Work = 'w', End = 'e' };

  void await(Wish wish);
  bool meet();

  Communicator ranks_;
  int64_t count_;
  std::function<std::string()> wants_stop_;
  int64_t next_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Wish wish_ = Wish::None;
  std::optional<int64_t> granted_;
  std::string stop_reason_;
  std::exception_ptr failure_;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace phasor
