#include "platform/ops/rotary/rotary.h"

#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>

#include "platform/ops/forms.h"
#include "platform/ops/kernel/launch.h"
#include "platform/ops/rotary/kernel.h"
#include "platform/parameters/backward.h"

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
  const at::Tensor turned =
      at::stack({(x * cosine) - (y * sine), (x * sine) + (y * cosine)}, halves ? 3 : 4).flatten(3);
  return at::cat({turned.to(input.scalar_type()), input.slice(3, 2 * pairs)}, 3);
}

/// The tensor, or a copy, in which every head starts where the kernel's packs may.
at::Tensor readable(const at::Tensor& tensor) {
  const int64_t pack = tensor.size(3) % 8 == 0 ? 8 : 2;
  bool usable = tensor.stride(3) == 1 && tensor.storage_offset() % pack == 0;
  for (int dim = 0; dim < 3; ++dim) usable = usable && tensor.stride(dim) % pack == 0;
  return usable ? tensor : tensor.clone(at::MemoryFormat::Contiguous);
}

Heads heads_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const auto stride = [&](int dim) { return tensor.size(dim) == 1 ? 0 : tensor.stride(dim); };
  return {tensor.data_ptr(), stride(0), stride(1), stride(2)};
}

struct Rotation {
  Pairing pairing;
  float magnitude;

  /// Returns the turned query and key and, given the forward pass's result, the angles' gradient.
  TensorList apply(const QueryKey& input, const at::Tensor& angles, float direction,
                   const QueryKey& rotated = {}) const {
    const at::Tensor query = readable(input.query);
    const at::Tensor key = readable(input.key);
    TensorList out{at::empty(query.sizes(), query.options()), at::empty(key.sizes(), key.options()),
                   at::Tensor()};
    if (rotated.key.defined()) {
      out[2] = at::empty({key.size(0), key.size(1), key.size(2), angles.size(3)}, angles.options());
    }
    const auto size = [&](int dim) { return static_cast<uint32_t>(key.size(dim)); };
    launch(RotaryArguments{.query = {heads_of(query), heads_of(out[0]), heads_of(rotated.query)},
                           .key = {heads_of(key), heads_of(out[1]), heads_of(rotated.key)},
                           .angles = heads_of(angles),
                           .angle_gradient = heads_of(out[2]),
                           .element = element_of(key),
                           .batch = size(0),
                           .tokens = size(1),
                           .key_heads = size(2),
                           .group = static_cast<uint32_t>(query.size(2) / key.size(2)),
                           .head_dim = size(3),
                           .pairs = static_cast<uint32_t>(angles.size(3)),
                           .halves = pairing == Pairing::Halves,
                           .direction = direction,
                           .magnitude = magnitude},
           key.device());
    return out;
  }
};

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

}  // namespace

QueryKey rotate(const QueryKey& input, const at::Tensor& angles, Pairing pairing,
                double magnitude) {
  check_shapes(input, angles);
  if (!is_fused(Op::Rotary) || !is_kernel_type(input.key) || !is_kernel_type(angles) ||
      input.key.size(3) % 2 != 0 || input.key.numel() > UINT32_MAX) {
    return {reference(input.query, angles, pairing, magnitude),
            reference(input.key, angles, pairing, magnitude)};
  }
  const Rotation rotation{pairing, static_cast<float>(magnitude)};
  const bool learns = angles.requires_grad();
  const TensorList output = with_backward(
      {input.query, input.key, angles},
      [&] {
        const at::Tensor table = dense(angles);
        const TensorList out = rotation.apply(input, table, 1);
        return Forward{{out[0], out[1]}, {out[0], out[1], table}};
      },
      [rotation, learns](const TensorList& gradients, const TensorList& saved) {
        const auto gradient = [&](int i) {
          return gradients[i].defined() ? gradients[i] : at::zeros_like(saved[i]);
        };
        TensorList out = rotation.apply({gradient(0), gradient(1)}, saved[2], -1,
                                        learns ? QueryKey{saved[0], saved[1]} : QueryKey{});
        if (learns) out[2] = at::sum_to(out[2], saved[2].sizes());
        return out;
      });
  return {output[0], output[1]};
}

}  // namespace phasor::ops
