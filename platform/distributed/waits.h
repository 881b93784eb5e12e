#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace phasor {

/// What the threads of one rank are waiting for. A `Watchdog` reads it.
class Waits {
 public:
  using Clock = std::chrono::steady_clock;
  enum class For : uint8_t { Ranks, Data, Checkpoint };

  /// Records a wait for its lifetime.
  class Scope {
   public:
    explicit Scope(Waits& waits, For what = For::Ranks);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Waits& waits_;
    For what_;
    std::multiset<Clock::time_point>::iterator start_;
  };

  /// How long the oldest such wait has lasted; 0 without one.
  double longest_seconds(For what) const;

  /// Reports a communication error from a thread that cannot throw to the caller.
  void report_failure(const std::string& message);
  /// Empty if there is none.
  std::string failure() const;

 private:
  mutable std::mutex mutex_;
  std::map<For, std::multiset<Clock::time_point>> starts_;
  std::string failure_;
};

}  // namespace phasor
