#include "platform/ops/swiglu/swiglu.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/swiglu/kernel.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

/// Forward without a `gradient`, backward with one.
at::Tensor run_swiglu(const at::Tensor& input, const at::Tensor& gradient) {
  std::vector<int64_t> shape = input.sizes().vec();
  if (!gradient.defined()) shape.back() /= 2;
  at::Tensor output = at::empty(shape, input.options());
  launch(SwiGluArguments{pointer(input), pointer(gradient), pointer(output), element_of(input),
                         input.numel() / input.size(-1), static_cast<int>(input.size(-1) / 2)},
         input.device());
  return output;
}

}  // namespace

at::Tensor swiglu(const at::Tensor& input) {
  TORCH_CHECK(input.size(-1) % 2 == 0, "swiglu: expected an even width, got ", input.sizes());
  if (!is_fused(Op::SwiGlu) || !is_kernel_type(input)) {
    const TensorList halves = input.to(at::kFloat).chunk(2, -1);
    return (at::silu(halves[0]) * halves[1]).to(input.scalar_type());
  }
  return with_backward(
      {input},
      [&] {
        const at::Tensor rows = dense(input);
        return Forward{{run_swiglu(rows, {})}, {rows}};
      },
      [](const TensorList& gradients, const TensorList& saved) {
        return TensorList{run_swiglu(saved[0], dense(gradients[0]))};
      })[0];
}

}  // namespace phasor::ops
