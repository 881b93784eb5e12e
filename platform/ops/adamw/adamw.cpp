#include "platform/ops/adamw/adamw.h"

#include <ATen/ATen.h>

#include "platform/ops/adamw/kernel.h"
#include "platform/ops/forms.h"
#include "platform/ops/kernel/launch.h"

namespace phasor::ops {

void adamw(const AdamWSlices& slices, const AdamWStep& step) {
  const auto& [master, gradient, mean, variance, compute, decays] = slices;
  TORCH_CHECK(master.numel() == decays.numel() * kDecayBlock,
              "adamw: expected one decay flag per 64 elements");
  const double step_size = step.learning_rate / (1 - std::pow(step.beta1, step.number));
  const double correction = 1 / std::sqrt(1 - std::pow(step.beta2, step.number));
  const double decay = step.learning_rate * step.weight_decay;
  const bool rounds = compute.scalar_type() != at::kFloat;

  if (is_fused(Op::AdamW)) {
    const auto single = [](double value) { return static_cast<float>(value); };
    launch(
        AdamWArguments{pointer<float>(master), pointer<float>(gradient), pointer<float>(mean),
                       pointer<float>(variance), rounds ? pointer<BFloat16>(compute) : nullptr,
                       pointer<bool>(decays), pointer<float>(step.gradient_scale), master.numel(),
                       single(1 - step.beta1), single(1 - step.beta2), single(step_size),
                       single(correction), single(step.epsilon), single(1 - decay)},
        master.device());
    return;
  }
  gradient.mul_(step.gradient_scale);
  mean.lerp_(gradient, 1 - step.beta1);
  variance.lerp_(gradient.square(), 1 - step.beta2);
  master.view({-1, kDecayBlock}).mul_(1 - (decays.unsqueeze(1) * decay));
  master.addcdiv_(mean, (variance.sqrt() * correction) + step.epsilon, -step_size);
  gradient.zero_();
  if (rounds) compute.copy_(master);
}

}  // namespace phasor::ops
