#include "platform/ops/dropout/dropout.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/dropout/kernel.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

at::Tensor reference(const at::Tensor& input, double probability, RandomKey key,
                     const at::Tensor& positions, int64_t first_draw) {
  const at::Tensor places = positions.cpu().contiguous();
  const int64_t per_sample = input.numel() / input.size(0);
  std::vector<int64_t> draws;
  for (const int64_t position : std::span(places.data_ptr<int64_t>(), places.numel())) {
    for (int64_t first = 0; first < per_sample; first += 4) {
      const RandomBits bits = philox(key.value(), first_draw + (first / 4), position);
      draws.insert(draws.end(), {bits.a, bits.b, bits.c, bits.d});
    }
  }
  const at::Tensor bits = at::tensor(draws).view({input.size(0), -1}).slice(1, 0, per_sample);
  const at::Tensor kept = bits.ge(static_cast<int64_t>(probability * 0x1p32));
  return input * kept.reshape(input.sizes()).to(input.device()) / (1 - probability);
}

at::Tensor fused(const at::Tensor& strided, double probability, RandomKey key,
                 const at::Tensor& positions, int64_t first_draw) {
  const at::Tensor input = dense(strided);
  at::Tensor output = at::empty_like(input);
  launch(DropoutArguments{pointer(input), pointer(output), pointer<int64_t>(positions),
                          element_of(input), input.size(0), input.numel() / input.size(0),
                          key.value(), static_cast<uint32_t>(probability * 0x1p32),
                          static_cast<float>(1 / (1 - probability)), first_draw},
         input.device());
  return output;
}

}  // namespace

at::Tensor dropout(const at::Tensor& input, double probability, RandomKey key,
                   const at::Tensor& positions, int64_t first) {
  if (probability == 0) return input;
  if (const int64_t skipped = first % 4; skipped > 0) {  // One draw serves four elements.
    const at::Tensor padded = at::constant_pad_nd(input.flatten(1), {skipped, 0});
    return dropout(padded, probability, key, positions, first - skipped)
        .slice(1, skipped)
        .reshape_as(input);
  }
  const int64_t first_draw = first / 4;
  TORCH_CHECK(probability > 0 && probability < 1 && positions.numel() == input.size(0) &&
                  positions.scalar_type() == at::kLong,
              "dropout: expected a probability in [0, 1) and an int64 position for each sample");
  if (!is_fused(Op::Dropout) || !is_kernel_type(input)) {
    return reference(input, probability, key, positions, first_draw);
  }
  const at::Tensor places = positions.to(input.device()).contiguous();
  return with_backward(
      {input},
      [&] { return Forward{{fused(input, probability, key, places, first_draw)}, {places}}; },
      [probability, key, first_draw](const TensorList& gradients, const TensorList& saved) {
        return TensorList{fused(gradients[0], probability, key, saved[0], first_draw)};
      })[0];
}

}  // namespace phasor::ops
