#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// The options that the `prepare` commands share.
namespace phasor {

/// Refuses a value that lies outside its bounds.
void check_range(std::string_view option, int64_t value, int64_t least, int64_t most = INT64_MAX);
/// The same, but 0 is allowed too, and stands for `zero`.
void check_range_or_zero(std::string_view option, int64_t value, int64_t least, int64_t most,
                         std::string_view zero);
void check_shard_bytes(int64_t bytes);
void check_val_fraction(double fraction);

/// The number that `--threads` stands for, after checking it.
int threads_for(int64_t option);

/// The fraction of training images that becomes the validation split where the sources have none.
/// Published results on a test split train on all of the rest, so the default beside one is 0.
inline double image_val_fraction(std::optional<double> option, bool has_test) {
  return option.value_or(has_test ? 0 : 0.01);
}

/// How many of `images` go to validation. Refuses a fraction below 1 that leaves none to train on.
int64_t validation_count(double fraction, int64_t images);

}  // namespace phasor
