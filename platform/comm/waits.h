#pragma once

#include <chrono>
#include <mutex>
#include <set>
#include <string>

namespace phasor {

/// What the threads of one rank are waiting for the other ranks to do. A `Watchdog` reads it.
class Waits {
 public:
  using Clock = std::chrono::steady_clock;

  /// One wait, for as long as this lives.
  class Scope {
   public:
    explicit Scope(Waits& waits);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Waits& waits_;
    std::multiset<Clock::time_point>::iterator start_;
  };

  /// How long the oldest wait has lasted; 0 without one.
  double longest_seconds() const;

  /// Notes that communication has broken down, where no exception can say so.
  void report_failure(const std::string& message);
  /// Empty if there is none.
  std::string failure() const;

 private:
  mutable std::mutex mutex_;
  std::multiset<Clock::time_point> starts_;
  std::string failure_;
};

}  // namespace phasor
