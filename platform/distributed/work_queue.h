#pragma once

#include <condition_variable>
#include <optional>
#include <thread>

#include "platform/distributed/communicator.h"
#include "platform/distributed/work_ledger.h"

namespace phasor {

/// Hands out the items [0, count) to `workers` ranks, as a `WorkLedger` decides, and propagates
/// stop requests. A thread on each rank all-gathers the requests many times a second, so no rank
/// waits for another's work.
class WorkQueue {
 public:
  /// `wants_stop` gives this rank's reason to stop the job, or nothing. The thread calls it.
  /// Collective.
  WorkQueue(const Communicator& ranks, int64_t count, int workers,
            std::function<std::string()> wants_stop);
  ~WorkQueue();

  /// Ends this rank's last item, and waits for the next. Nothing once all are settled, or the job
  /// is stopping.
  std::optional<int64_t> take(bool last_has_failed = false);
  bool has_retired() const;
  /// Empty until some rank has wanted to stop.
  std::string stop_reason() const;
  /// Returns once all ranks have called it.
  void finish();

 private:
  enum class Request : char { None = '-', Work = 'w', WorkAfterFailure = 'f', End = 'e' };

  void await(Request request);
  bool poll_ranks();

  Communicator ranks_;
  WorkLedger ledger_;
  std::function<std::string()> wants_stop_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Request request_ = Request::None;
  std::optional<int64_t> granted_;
  std::string stop_reason_;
  std::exception_ptr failure_;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace phasor
