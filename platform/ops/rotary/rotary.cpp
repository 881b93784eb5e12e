#include "platform/ops/rotary/rotary.h"

#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/rotary/kernel.h"
#include "platform/ops/rotary/rotated_heads.h"

namespace phasor::ops {
namespace {

at::Tensor reference(const at::Tensor& input, at::Tensor angles, Pairing pairing,
                     double magnitude) {
  const int64_t pairs = angles.size(3);
  if (angles.size(2) > 1) angles = angles.repeat_interleave(input.size(2) / angles.size(2), 2);
  const bool halves = pairing == Pairing::Halves;
  const at::Tensor x = halves ? input.slice(3, 0, pairs) : input.slice(3, 0, 2 * pairs, 2);
  const at::Tensor y = halves ? input.slice(3, pairs, 2 * pairs) : input.slice(3, 1, 2 * pairs, 2);
  const at::Tensor cosine = angles.cos() * magnitude;
  const at::Tensor sine = angles.sin() * magnitude;
  const at::Tensor rotated =
      at::stack({(x * cosine) - (y * sine), (x * sine) + (y * cosine)}, halves ? 3 : 4).flatten(3);
  return at::cat({rotated.to(input.scalar_type()), input.slice(3, 2 * pairs)}, 3);
}

void check_shapes(const QueryKey& input, const at::Tensor& angles) {
  const auto& [query, key] = input;
  TORCH_CHECK(query.dim() == 4 && key.dim() == 4 && query.size(0) == key.size(0) &&
                  query.size(1) == key.size(1) && query.size(2) % key.size(2) == 0 &&
                  query.size(3) == key.size(3) && query.options().type_equal(key.options()),
              "rotate: queries ", query.sizes(), " do not match keys ", key.sizes());
  TORCH_CHECK(angles.dim() == 4 && angles.size(1) == key.size(1) &&
                  2 * angles.size(3) <= key.size(3) && angles.device() == key.device() &&
                  at::is_expandable_to(angles.sizes().slice(0, 3), key.sizes().slice(0, 3)),
              "rotate: expected angles [batch or 1, tokens, key_heads or 1, pairs] beside keys ",
              key.sizes(), ", got ", angles.sizes(), " on ", angles.device());
  TORCH_CHECK(angles.scalar_type() == at::kFloat || angles.scalar_type() == at::kDouble,
              "rotate: expected angles in fp32 or better, got ", angles.scalar_type());
}

bool suits_rotary_kernel(const QueryKey& input, const at::Tensor& angles) {
  check_shapes(input, angles);
  return is_fused(Op::Rotary) && is_kernel_type(input.key) && is_kernel_type(angles) &&
         input.key.size(3) % 2 == 0 && input.key.numel() > 0 && input.key.numel() <= UINT32_MAX;
}

/// Runs the kernel. Given forward's result in `rotated`, returns the angles' gradient.
at::Tensor run_rotary(const Move& move, const at::Tensor& angles, Pairing pairing, double magnitude,
                      float direction, const QueryKey& rotated = {}) {
  const at::Tensor& key = move.from.pair.key;
  const bool learns = rotated.key.defined();
  // A GPU needs many threads, and the angles' gradient few partial sums. A core should find the
  // rows that it has projected in its own cache.
  const int64_t together = !uses_cuda_kernels(key.device()) ? 8 : learns ? 16 : 4;
  RotaryArguments args{.heads = rotated_heads(move, rotated, angles.size(3), pairing),
                       .angles = heads_of(angles),
                       .rows_together = static_cast<uint32_t>(angles.size(0) > 1 ? 1 : together),
                       .direction = direction,
                       .magnitude = static_cast<float>(magnitude)};
  at::Tensor gradient;
  if (learns) {
    gradient =
        at::empty({args.row_groups(), key.size(1), key.size(2), angles.size(3)}, angles.options());
    args.angle_gradient = heads_of(gradient);
  }
  launch(args, key.device());
  return learns ? at::sum_to(gradient, angles.sizes()) : gradient;
}

HeadChange rotation(const at::Tensor& angles, Pairing pairing, double magnitude) {
  return {{angles},
          [=](const Move& move) {
            const at::Tensor table = dense(angles);
            run_rotary(move, table, pairing, magnitude, 1);
            return TensorList{table};
          },
          [=](const Move& move, const QueryKey& rotated, const TensorList& saved) {
            return TensorList{run_rotary(move, saved[0], pairing, magnitude, -1, rotated)};
          }};
}

}  // namespace

RotatedHeads rotated_heads(const Move& move, const QueryKey& rotated, int64_t pairs,
                           Pairing pairing) {
  const auto& [from, to] = move;
  const auto size = [&](int dim) { return static_cast<uint32_t>(move.from.pair.key.size(dim)); };
  return {.query = {heads_of(from.pair.query), heads_of(to.pair.query), heads_of(rotated.query)},
          .key = {heads_of(from.pair.key), heads_of(to.pair.key), heads_of(rotated.key)},
          .value = {heads_of(from.value), heads_of(to.value)},
          .element = element_of(from.pair.key),
          .batch = size(0),
          .tokens = size(1),
          .key_heads = size(2),
          .group = static_cast<uint32_t>(from.pair.query.size(2)) / size(2),
          .head_dim = size(3),
          .pairs = static_cast<uint32_t>(pairs),
          .halves = pairing == Pairing::Halves};
}

QueryKey rotate(const QueryKey& input, const at::Tensor& angles, Pairing pairing,
                double magnitude) {
  if (suits_rotary_kernel(input, angles)) return apply(rotation(angles, pairing, magnitude), input);
  return {reference(input.query, angles, pairing, magnitude),
          reference(input.key, angles, pairing, magnitude)};
}

QueryKeyValue rotate_in_place(const Projection& projection, const at::Tensor& angles,
                              Pairing pairing, double magnitude) {
  if (suits_rotary_kernel(parts_of(projection).pair, angles))
    return apply_in_place(rotation(angles, pairing, magnitude), projection);
  const QueryKeyValue parts = split(projection);
  return {rotate(parts.pair, angles, pairing, magnitude), parts.value};
}

}  // namespace phasor::ops
