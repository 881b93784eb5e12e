#include "platform/ops/roll/roll.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/projection/change.h"
#include "platform/ops/roll/kernel.h"

namespace phasor::ops {
namespace {

at::Tensor gathered(const at::Tensor& heads, const at::Tensor& shifts) {
  const at::Tensor rings = heads.unflatten(3, {shifts.size(2), -1});
  const int64_t size = rings.size(4);
  const at::Tensor sources =
      (at::arange(size, shifts.options()) - shifts.unsqueeze(2).unsqueeze(4)).remainder(size);
  return rings.gather(4, sources.expand(rings.sizes())).flatten(3);
}

bool suits_roll_kernel(const at::Tensor& heads, const at::Tensor& shifts) {
  TORCH_CHECK(shifts.dim() == 3 && shifts.scalar_type() == at::kLong &&
                  (shifts.size(0) == 1 || shifts.size(0) == heads.size(0)) &&
                  shifts.size(1) == heads.size(1) && heads.size(3) % shifts.size(2) == 0,
              "roll: expected int64 shifts [batch or 1, tokens, rings] beside ", heads.sizes(),
              ", got ", shifts.sizes());
  return is_fused(Op::Roll) && is_kernel_type(heads) && heads.size(3) <= kMaxRolledChannels;
}

void run_roll(const Move& move, const at::Tensor& shifts, bool back) {
  const auto& [from, to] = move;
  const at::Tensor& key = from.pair.key;
  const auto size = [](const at::Tensor& of, int dim) { return static_cast<int>(of.size(dim)); };
  launch(RollArguments{.query = {heads_of(from.pair.query), heads_of(to.pair.query)},
                       .key = {heads_of(key), heads_of(to.pair.key)},
                       .value = {heads_of(from.value), heads_of(to.value)},
                       .shifts = heads_of(shifts),
                       .element = element_of(key),
                       .rows = key.size(0) * key.size(1),
                       .tokens = size(key, 1),
                       .heads = size(from.pair.query, 2),
                       .key_heads = size(key, 2),
                       .head_dim = size(key, 3),
                       .ring = size(key, 3) / size(shifts, 2),
                       .back = back},
         key.device());
}

HeadChange rolling(const at::Tensor& shifts) {
  return {{},
          [=](const Move& move) {
            run_roll(move, shifts, false);
            return TensorList{shifts};
          },
          [](const Move& move, const QueryKey& /*changed*/, const TensorList& saved) {
            run_roll(move, saved[0], true);
            return TensorList();
          }};
}

}  // namespace

QueryKey roll(const QueryKey& input, const at::Tensor& shifts) {
  if (suits_roll_kernel(input.key, shifts)) return apply(rolling(shifts), input);
  return {gathered(input.query, shifts), gathered(input.key, shifts)};
}

QueryKeyValue roll_in_place(const Projection& projection, const at::Tensor& shifts) {
  if (suits_roll_kernel(projection.packed, shifts))
    return apply_in_place(rolling(shifts), projection);
  const QueryKeyValue parts = split(projection);
  return {roll(parts.pair, shifts), parts.value};
}

}  // namespace phasor::ops
