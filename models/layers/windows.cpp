#include "models/layers/windows.h"

#include <ATen/ATen.h>

#include "platform/attention/tokens.h"
#include "platform/device/transfer.h"
#include "platform/parameters/backward.h"

namespace phasor {
namespace {

/// An index past the last token gives zeros, and only occurs where there are more indices than
/// tokens.
at::Tensor select_tokens(const at::Tensor& tokens, const at::Tensor& index) {
  const bool fills = index.numel() > tokens.size(1);
  return (fills ? at::constant_pad_nd(tokens, {0, 0, 0, 1}) : tokens).index_select(1, index);
}

/// No token is used twice, so backward selects too, where autograd would scatter and add.
at::Tensor reordered(const at::Tensor& tokens, const at::Tensor& index, const at::Tensor& inverse) {
  return with_backward(
      {tokens}, [&] { return Forward{{select_tokens(tokens, index)}, {inverse}}; },
      [](const TensorList& gradients, const TensorList& saved) {
        return TensorList{select_tokens(gradients[0], saved[0])};
      })[0];
}

}  // namespace

Windows::Windows(Extent grid, Extent window, Extent shift, at::Device device) : window_(window) {
  const Extent count = grid.in_tiles(window);
  const Extent padded{count.rows * window.rows, count.columns * window.columns};
  const auto in_windows = [&](const at::Tensor& plane) {
    return plane.roll({-shift.rows, -shift.columns}, {0, 1})
        .view({count.rows, window.rows, count.columns, window.columns})
        .transpose(1, 2)
        .reshape({count.area(), window.area()});
  };
  const at::Tensor numbers = at::arange(grid.area()).view({grid.rows, grid.columns});
  const at::Tensor order =
      in_windows(at::constant_pad_nd(numbers,
                                     {0, padded.columns - grid.columns, 0, padded.rows - grid.rows},
                                     grid.area()))
          .flatten();
  token_at_ = to_device(order, device);
  place_of_ = to_device(order.argsort().slice(0, 0, grid.area()), device);
  if (shift == Extent{}) return;
  const at::Tensor parts = in_windows((2 * at::arange(padded.rows).lt(shift.rows).unsqueeze(1)) +
                                      at::arange(padded.columns).lt(shift.columns));
  spans_ = to_device(spans_of(parts), device);
}

at::Tensor Windows::partition(const at::Tensor& tokens) const {
  return reordered(tokens, token_at_, place_of_).view({-1, window_.area(), tokens.size(2)});
}

at::Tensor Windows::merge(const at::Tensor& windows) const {
  return reordered(windows.reshape({-1, token_at_.numel(), windows.size(2)}), place_of_, token_at_);
}

}  // namespace phasor
