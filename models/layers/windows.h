#pragma once

#include <ATen/core/Tensor.h>

#include "platform/core/extent.h"

namespace phasor {

/// Cuts a grid of tokens into windows that attention takes as samples of their own. The grid is
/// first filled up to whole windows with zeros, and rolled up and left by `shift`.
class Windows {
 public:
  Windows(Extent grid, Extent window, Extent shift, at::Device device);

  /// [batch, tokens, width] to [batch * windows, tokens of a window, width].
  at::Tensor partition(const at::Tensor& tokens) const;
  /// The reverse.
  at::Tensor merge(const at::Tensor& windows) const;

  /// For `Pass::visible` and `Pass::spans`: keeps apart what the roll has brought together.
  /// Undefined without a shift.
  const at::Tensor& visible() const { return visible_; }
  const at::Tensor& spans() const { return spans_; }

 private:
  Extent window_;
  at::Tensor token_at_;  // for each place in the windows; the number of tokens for a zero
  at::Tensor place_of_;  // for each token
  at::Tensor visible_;
  at::Tensor spans_;
};

}  // namespace phasor
