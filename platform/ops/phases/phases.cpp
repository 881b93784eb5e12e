#include "platform/ops/phases/phases.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/phases/kernel.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

at::Tensor reference(const at::Tensor& ratios, const at::Tensor& counted, int64_t pairs) {
  at::Tensor steps = ratios.unsqueeze(3).pow(at::arange(pairs, ratios.options()));
  if (counted.defined()) steps = steps * counted.unsqueeze(2).unsqueeze(3);
  return wrap_angles(steps.cumsum(1));
}

void run(const at::Tensor& ratios, const at::Tensor& counted, const at::Tensor& phases,
         const at::Tensor& ratio_gradient) {
  launch(PhaseArguments{pointer<double>(ratios), pointer<bool>(counted), pointer<float>(phases),
                        pointer<double>(ratio_gradient), phases.size(0), phases.size(1),
                        phases.size(2), phases.size(3)},
         ratios.device());
}

}  // namespace

at::Tensor wrap_angles(const at::Tensor& angles) {
  return (angles - (kTwoPi * (angles.detach() / kTwoPi).round())).to(at::kFloat);
}

at::Tensor power_phases(const at::Tensor& ratios, const at::Tensor& counted, int64_t pairs) {
  TORCH_CHECK(ratios.dim() == 3 && ratios.scalar_type() == at::kDouble,
              "power_phases: expected float64 [batch, tokens, heads], got ", ratios.scalar_type(),
              ratios.sizes());
  if (!is_fused(Op::Phases) || pairs > kMaxPhasePairs) return reference(ratios, counted, pairs);
  return with_backward(
      {ratios},
      [&] {
        const at::Tensor input = ratios.contiguous();
        const at::Tensor mask =
            counted.defined() ? counted.expand(ratios.sizes().slice(0, 2)).contiguous() : counted;
        const at::Tensor phases = at::empty({input.size(0), input.size(1), input.size(2), pairs},
                                            input.options().dtype(at::kFloat));
        run(input, mask, phases, {});
        return Forward{{phases}, {input, mask}};
      },
      [](const TensorList& gradients, const TensorList& saved) {
        const at::Tensor ratio_gradient = at::empty_like(saved[0]);
        run(saved[0], saved[1], gradients[0].contiguous(), ratio_gradient);
        return TensorList{ratio_gradient};
      })[0];
}

}  // namespace phasor::ops
