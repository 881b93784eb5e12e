#pragma once

#include <c10/core/ScalarType.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "platform/profile/span.h"

namespace phasor::profile {

/// `batch` matmuls of [m, k] by [k, n]. A transposed operand is column-major.
struct MatmulShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  bool left_transposed = false;
  bool right_transposed = false;
  bool accumulates = false;
  c10::ScalarType type = c10::ScalarType::Float;

  auto operator<=>(const MatmulShape&) const = default;
};

/// Owns the names that are not literals.
using Names = std::set<std::string>;

struct Tally {
  int64_t calls = 0;
  int64_t nanoseconds = 0;
};

struct TraceEvent {
  std::string_view name;
  Part part = Part::Host;
  int thread = 0;  ///< Its place in `Recording::threads`.
  const MatmulShape* shape = nullptr;
  int64_t begin = 0;  ///< As `host_nanoseconds`.
  int64_t end = 0;
};

/// The profile of one rank. Times are exclusive, and summed over the steps. Events and keys point
/// into the recording, which may be moved but not copied.
struct Recording {
  Recording() = default;
  Recording(Recording&&) = default;

  int64_t steps = 0;
  /// By phase, then by part. Each instant of a step is in one of them.
  std::array<std::array<int64_t, kPartNames.size()>, kPhaseNames.size()> nanoseconds{};
  std::map<std::pair<Part, MatmulShape>, Tally> matmuls;
  /// ATen's ops and our kernels, apart from matmuls.
  std::map<std::pair<Part, std::string_view>, Tally> ops;

  int64_t origin = 0;  ///< When the recording began.
  std::vector<TraceEvent> events;
  int64_t dropped_events = 0;
  std::vector<std::string_view> threads{"training"};
  Names names;
};

}  // namespace phasor::profile
