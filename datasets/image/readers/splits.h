#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "datasets/text/readers/source.h"

/// The splits of images, whether they have classes, masks or boxes.
namespace phasor {

inline constexpr std::array kSourceSplits{SourceSplit::Train, SourceSplit::Val, SourceSplit::Test};

/// In a manifest.
inline std::string_view stored_name(SourceSplit split) {
  return split == SourceSplit::Train ? "train" : split == SourceSplit::Val ? "val" : "test";
}

/// In a message.
inline std::string_view spoken_name(SourceSplit split) {
  return split == SourceSplit::Train ? "training"
         : split == SourceSplit::Val ? "validation"
                                     : "test";
}

/// The share of the training split that becomes the validation split where the sources have none.
/// Published results on a test split train on all of the rest, so that is the default beside one.
inline double share_to_hold_out(std::optional<double> val_fraction, bool has_test) {
  return val_fraction.value_or(has_test ? 0 : 0.01);
}

}  // namespace phasor
