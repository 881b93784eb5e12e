#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "platform/core/stopwatch.h"

namespace phasor {

/// Shows how far this rank has come with its share of a job: five times a second on a terminal,
/// elsewhere every five seconds. Thread-safe.
class Progress {
 public:
  Progress(std::string label, int64_t total, int ranks);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void add(int64_t done, int64_t tokens = 0);
  /// Counts work that an earlier attempt did, which says nothing about the time left.
  void skip(int64_t done);
  /// Shows the line now.
  void show();

 private:
  std::string line() const;

  std::string label_;
  int64_t total_;
  double interval_;
  std::mutex mutex_;
  int64_t done_ = 0;
  int64_t skipped_ = 0;
  int64_t tokens_ = 0;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace phasor
