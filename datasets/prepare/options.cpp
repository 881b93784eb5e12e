#include "datasets/prepare/options.h"

#include <cmath>

#include "datasets/io/threads.h"
#include "platform/core/error.h"

namespace phasor {

void check_range(std::string_view option, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return;
  fail("{}: expected {} {}, found {}", option, least,
       most == INT64_MAX ? "or more" : fmt::format("to {}", most), value);
}

void check_range_or_zero(std::string_view option, int64_t value, int64_t least, int64_t most,
                         std::string_view zero) {
  if (value == 0 || (value >= least && value <= most)) return;
  fail("{}: expected {} to {}, or 0 {}, found {}", option, least, most, zero, value);
}

void check_shard_bytes(int64_t bytes) {
  check_range_or_zero("--shard-bytes", bytes, 1024, int64_t{4} << 30, "to choose");
}

void check_val_fraction(double fraction) {
  const bool is_share = fraction >= 0 && fraction <= 1;
  if (!is_share) fail("--val-fraction: expected 0 to 1, found {}", fraction);
}

int threads_for(int64_t option) {
  check_range_or_zero("--threads", option, 1, 1024, "for all cores");
  return option > 0 ? static_cast<int>(option) : usable_cores();
}

int64_t validation_count(double fraction, int64_t images) {
  // 0.07 * 100 comes out a little over 7.
  const auto count =
      static_cast<int64_t>(std::ceil(fraction * static_cast<double>(images) * (1 - 1e-14)));
  if (count > 0 && count == images && fraction < 1) {
    fail(
        "--val-fraction {} leaves none of the {} images to train on; lower it, or pass 1 to "
        "prepare for evaluation only",
        fraction, images);
  }
  return count;
}

}  // namespace phasor
