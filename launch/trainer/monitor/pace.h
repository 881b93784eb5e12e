#pragma once

#include <cstdint>

#include "platform/train/observer.h"

namespace phasor {

/// What a speed is given in, such as images of 197 tokens.
struct SpeedUnit {
  std::string name = "tokens";
  int64_t tokens = 1;
};

/// Totals over some steps.
struct Pace {
  int64_t steps = 0;
  int64_t tokens = 0;
  double seconds = 0;
  double data_wait_seconds = 0;

  void add(const StepReport& report) {
    ++steps;
    tokens += report.tokens;
    seconds += report.seconds;
    data_wait_seconds += report.data_wait_seconds;
  }
  double tokens_per_second() const {
    return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
  }
  double per_second(const SpeedUnit& unit) const {
    return tokens_per_second() / static_cast<double>(unit.tokens);
  }
  double data_wait_share() const { return seconds > 0 ? data_wait_seconds / seconds : 0; }
};

}  // namespace phasor
