#pragma once

#include <ATen/core/Tensor.h>

#include "platform/core/extent.h"

namespace phasor {

/// Partitions a grid of tokens into windows, which attention treats as separate samples. The grid
/// is first padded with zeros to whole windows, and rolled up and left by `shift`.
class Windows {
 public:
  Windows(Extent grid, Extent window, Extent shift, at::Device device);

  /// [batch, tokens, width] to [batch * windows, tokens of a window, width].
  at::Tensor partition(const at::Tensor& tokens) const;
  /// The reverse.
  at::Tensor merge(const at::Tensor& windows) const;

  /// For `Pass::spans`: masks tokens that only the roll has made neighbours. Undefined without a
  /// shift.
  const at::Tensor& spans() const { return spans_; }

 private:
  Extent window_;
  at::Tensor token_at_;  // for each place in the windows; the number of tokens for a zero
  at::Tensor place_of_;  // for each token
  at::Tensor spans_;
};

}  // namespace phasor
