#pragma once

#include <condition_variable>
#include <functional>
#include <optional>
#include <thread>

#include "platform/distributed/communicator.h"

namespace phasor {

/// Notices, from a thread of its own, a rank that is dead, frozen or cut off, or whose storage
/// hangs.
///
/// Every rank tells the root how long it has been waiting for the others, and the root answers. A
/// rank is to blame if it falls silent, or if others wait and it does not.
class Watchdog {
 public:
  /// Called at most once, within the timeout. The other threads may never return from MPI or NCCL,
  /// so it should end the process.
  using Alarm = std::function<void(const std::string& message)>;

  /// Collective, and so is the destructor, which waits for at most a second.
  Watchdog(const Communicator& ranks, double timeout_seconds, Alarm alarm);
  ~Watchdog();

 private:
  /// Times are fractions of the limit.
  struct Peer {
    double silent = 0;
    double waiting = 0;
    bool watched = false;
  };

  void watch();
  void send(int tag) const;
  void receive();
  std::optional<std::string> diagnose() const;
  std::string names(const std::function<bool(const Peer&)>& chosen) const;

  Communicator ranks_;
  std::vector<std::string> names_;
  double limit_seconds_;
  Alarm alarm_;
  std::vector<Peer> peers_;  // by rank
  double reading_ = 0;
  double saving_ = 0;
  std::mutex mutex_;
  std::condition_variable stopping_;
  bool stop_ = false;
  std::thread thread_;
};

}  // namespace phasor
