#pragma once

#include "models/layers/convolution.h"

namespace phasor {

/// One scale of ViTDet's simple feature pyramid (Li et al. 2022).
class PyramidLevel {
 public:
  /// Doubles a map's sides `doublings` times, or halves them for -1. An `out` of 0 keeps its width
  /// and leaves out the two convolutions that follow.
  PyramidLevel(ParameterStore& store, const std::string& name, int64_t width, int64_t doublings,
               int64_t out);
  at::Tensor operator()(at::Tensor map) const;

 private:
  /// A transposed convolution of 2 by 2, whose weight is [rows, columns, out] by [in].
  struct Doubling {
    Convolution spread;
    const Parameter& bias;
  };

  bool halves_;
  std::vector<Doubling> doublings_;
  std::optional<Norm> between_;
  std::vector<std::pair<Convolution, Norm>> convolutions_;
};

}  // namespace phasor
