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

  /// One wait, for as long as this lives.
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

  /// Notes that communication has broken down, where no exception can say so.
  void report_failure(const std::string& message);
  /// Empty if there is none.
  std::string failure() const;

 private:
  mutable std::mutex mutex_;
  std::map<For, std::multiset<Clock::time_point>> starts_;
  std::string failure_;
};

}  // namespace phasor
