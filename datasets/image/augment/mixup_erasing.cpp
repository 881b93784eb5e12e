#include "datasets/image/augment/mixup_erasing.h"

#include <cmath>

namespace phasor {

Region erased_region(Extent size, double probability, RandomStream draws) {
  constexpr int kAttempts = 10;
  if (!draws.chance(probability)) return {};
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = draws.uniform(0.02, 1.0 / 3) * static_cast<double>(size.area());
    const double ratio = draws.log_uniform(0.3, 1 / 0.3);
    const Extent hole{std::llround(std::sqrt(area * ratio)), std::llround(std::sqrt(area / ratio))};
    if (hole.rows < size.rows && hole.columns < size.columns) {
      return {draws.below(size.rows - hole.rows + 1), draws.below(size.columns - hole.columns + 1),
              hole};
    }
  }
  return {};
}

Mix draw_mix(Extent size, const AugmentOptions& augment, RandomStream draws) {
  if (!augment.mixes() || !draws.chance(augment.mix_probability)) return {};
  const bool cuts = augment.mixup == 0 || (augment.cutmix > 0 && draws.chance(0.5));
  const double own = draws.beta(cuts ? augment.cutmix : augment.mixup);
  if (!cuts) return {.share = own, .weight = own};
  const auto span = [&](int64_t side) {
    const int64_t half = static_cast<int64_t>(static_cast<double>(side) * std::sqrt(1 - own)) / 2;
    const int64_t centre = draws.below(side);
    return std::pair(std::max<int64_t>(0, centre - half), std::min(side, centre + half));
  };
  const auto [top, bottom] = span(size.rows);
  const auto [left, right] = span(size.columns);
  const Region cut{top, left, {bottom - top, right - left}};
  return {.cut = cut,
          .weight = 1 - (static_cast<double>(cut.size.area()) / static_cast<double>(size.area()))};
}

}  // namespace phasor
