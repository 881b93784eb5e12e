#include "platform/ops/gated_rotary/gated_rotary.h"

#include <ATen/ATen.h>

#include <bit>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/column_sums/column_sums.h"
#include "platform/ops/gated_rotary/kernel.h"
#include "platform/ops/phases/phases.h"
#include "platform/ops/rotary/rotated_heads.h"

namespace phasor::ops {

at::Tensor Gates::ratios() const {
  return (at::softplus(logits.to(at::kDouble) + bias->use()) + 1).reciprocal();
}

QueryKeyValue rotate_by_gates(const Projection& projection, const Gates& gates, int64_t pairs,
                              Pairing pairing) {
  const at::Tensor& packed = projection.packed;
  const Parameter& bias = *gates.bias;
  TORCH_CHECK(gates.logits.sizes() ==
                      at::IntArrayRef({packed.size(0), packed.size(1), projection.key_heads}) &&
                  bias.value().numel() == projection.key_heads && bias.spec().fp32,
              "rotate_by_gates: expected a gate for each token and key head of ", packed.sizes());
  const bool fits = 2 * pairs == packed.size(3) &&
                    std::has_single_bit(static_cast<uint64_t>(pairs)) && pairs >= kGatedPack &&
                    pairs <= kMaxPhasePairs;
  if (!is_fused(Op::GatedRotary) || !fits || !is_kernel_type(packed) ||
      gates.logits.scalar_type() != at::kFloat)
    return rotate_in_place(projection, power_phases(gates.ratios(), gates.counted, pairs), pairing);

  // `saved` is the logits, the mask and the ratios.
  const auto run = [&bias, pairs, pairing](const Move& move, const QueryKey& rotated,
                                           const TensorList& saved, const at::Tensor& gradient) {
    launch(
        GatedRotaryArguments{rotated_heads(move, rotated, pairs, pairing), pointer<float>(saved[0]),
                             pointer<float>(bias.value()), pointer<bool>(saved[1]),
                             pointer<double>(saved[2]), pointer<float>(gradient)},
        saved[0].device());
  };
  bias.announce();
  const HeadChange change{
      {gates.logits, bias.value()},
      [&](const Move& move) {
        const at::Tensor logits = gates.logits.contiguous();
        TensorList saved{logits, gates.counted, at::empty_like(logits, at::kDouble)};
        if (saved[1].defined()) saved[1] = saved[1].expand(logits.sizes().slice(0, 2)).contiguous();
        run(move, {}, saved, {});
        return saved;
      },
      [run, &bias](const Move& move, const QueryKey& rotated, const TensorList& saved) {
        const at::Tensor gradient = at::zeros_like(saved[0]);
        run(move, rotated, saved, gradient);
        bias.deliver([&](at::Tensor& sum) { add_column_sums(sum, gradient.flatten(0, 1)); });
        return TensorList{gradient, {}};
      }};
  return apply_in_place(change, projection);
}

}  // namespace phasor::ops
