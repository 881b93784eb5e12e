#include "platform/ops/embedding/embedding.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {

at::Tensor embedding(const at::Tensor& indices, const Parameter& table) {
  if (!is_fused(Op::Embedding)) return at::embedding(table.use(), indices).to(at::kFloat);
  table.announce();
  return with_backward(
      {table.value()},
      [&] { return Forward{{at::embedding(table.value(), indices).to(at::kFloat)}, {indices}}; },
      [&table](const TensorList& gradients, const TensorList& saved) {
        table.deliver([&](at::Tensor& sum) {
          sum.index_add_(0, saved[0].flatten(), gradients[0].flatten(0, -2));
        });
        return TensorList(1);
      })[0];
}

}  // namespace phasor::ops
