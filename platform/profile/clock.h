#pragma once

#include <c10/core/Event.h>

#include <deque>
#include <optional>
#include <vector>

namespace phasor::profile {

/// Of the steady clock.
int64_t host_nanoseconds();

/// Timestamps on a device's stream. A GPU runs behind the host, so a stamp is set now and read
/// later.
class DeviceClock {
 public:
  explicit DeviceClock(c10::Device device) : device_(device) {}

  /// Waits for the device, and sets the clock by the host's. No stamp may be unread.
  void align();
  /// Does not wait.
  void stamp();
  /// The time of the oldest unread stamp, once the device has passed it.
  int64_t read();

 private:
  c10::Event recorded_event();

  c10::Device device_;
  std::deque<int64_t> times_;  // on a CPU
  std::deque<c10::Event> events_;
  std::vector<c10::Event> spare_events_;
  std::optional<c10::Event> last_event_;
  int64_t last_time_ = 0;
};

}  // namespace phasor::profile
