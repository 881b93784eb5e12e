#include "platform/ops/patches/patches.h"

#include <ATen/ATen.h>

#include "platform/core/arithmetic.h"
#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/patches/kernel.h"

namespace phasor::ops {
namespace {

PixelBox box_in(const at::Tensor& table, int64_t row) {
  return pointer<PixelBox>(table[row].cpu().contiguous())[0];
}

at::Tensor inside(const at::Tensor& image, const PixelBox& box) {
  return image.slice(0, box.top, box.bottom).slice(1, box.left, box.right);
}

/// fp32 [samples, height, width, 3].
at::Tensor mixed_images(const PixelBatch& batch, const PixelStatistics& statistics,
                        RandomKey noise) {
  const auto per_channel = [&](const std::array<double, 3>& values) {
    return at::tensor(at::ArrayRef<double>(values)).to(batch.pixels.device(), at::kFloat);
  };
  at::Tensor images =
      ((batch.pixels / 255) - per_channel(statistics.mean)) / per_channel(statistics.deviation);
  for (int64_t image = 0; batch.erased.defined() && image < images.size(0); ++image) {
    const PixelBox box = box_in(batch.erased, image);
    const at::Tensor hole = inside(images[image], box);
    const at::Tensor draws = at::empty(hole.sizes(), at::kFloat);
    auto* draw = pointer<Channels>(draws);
    for (int64_t y = box.top; y < box.bottom; ++y) {
      for (int64_t x = box.left; x < box.right; ++x)
        *draw++ = pixel_noise(noise.value(), (y * images.size(2)) + x, box.number);
    }
    hole.copy_(draws);
  }
  if (!batch.mixed.defined()) return images;
  const at::Tensor partners = images.index_select(0, batch.mixed.select(1, 4));
  at::Tensor mixed =
      at::lerp(partners, images.slice(0, 0, partners.size(0)), batch.shares.view({-1, 1, 1, 1}));
  for (int64_t sample = 0; sample < mixed.size(0); ++sample) {
    const PixelBox box = box_in(batch.mixed, sample);
    inside(mixed[sample], box).copy_(inside(partners[sample], box));
  }
  return mixed;
}

}  // namespace

at::Tensor patches(const PixelBatch& batch, const PixelStatistics& statistics, int64_t patch,
                   at::ScalarType precision, RandomKey noise) {
  const at::Tensor pixels = batch.pixels.contiguous();
  TORCH_CHECK(pixels.dim() == 4 && pixels.size(3) == 3 && pixels.scalar_type() == at::kByte,
              "patches: expected uint8 [images, height, width, 3], got ", pixels.scalar_type(),
              pixels.sizes());
  const int64_t samples = (batch.mixed.defined() ? batch.mixed : pixels).size(0);
  const int64_t rows = divide_up(pixels.size(1), patch);
  const int64_t columns = divide_up(pixels.size(2), patch);
  if (!is_fused(Op::Patches)) {
    const at::Tensor padded = at::constant_pad_nd(
        mixed_images(batch, statistics, noise),
        {0, 0, 0, (columns * patch) - pixels.size(2), 0, (rows * patch) - pixels.size(1)});
    return padded.reshape({samples, rows, patch, columns, patch, 3})
        .permute({0, 1, 3, 5, 2, 4})
        .flatten(3)
        .to(precision);
  }
  at::Tensor output =
      at::empty({samples, rows, columns, 3 * patch * patch}, pixels.options().dtype(precision));
  const at::Tensor erased = dense(batch.erased);
  const at::Tensor mixed = dense(batch.mixed);
  const at::Tensor shares = dense(batch.shares);
  PatchArguments arguments{.pixels = pointer<uint8_t>(pixels),
                           .erased = pointer<PixelBox>(erased),
                           .mixed = pointer<PixelBox>(mixed),
                           .shares = pointer<float>(shares),
                           .output = pointer(output),
                           .element = element_of(output),
                           .samples = samples,
                           .height = static_cast<int>(pixels.size(1)),
                           .width = static_cast<int>(pixels.size(2)),
                           .patch = static_cast<int>(patch),
                           .rows = static_cast<int>(rows),
                           .columns = static_cast<int>(columns),
                           .key = noise.value()};
  for (int c = 0; c < 3; ++c) {
    arguments.scale[c] = static_cast<float>(1 / (255 * statistics.deviation.at(c)));
    arguments.offset[c] = static_cast<float>(-statistics.mean.at(c) / statistics.deviation.at(c));
  }
  launch(arguments, pixels.device());
  return output;
}

}  // namespace phasor::ops
