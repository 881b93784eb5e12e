#include <ATen/ATen.h>

#include "models/detection/box_loss.h"

namespace phasor {

Objects noised(const Objects& objects, int64_t classes, const DenoisingOptions& options,
               RandomKey key) {
  const int64_t count = objects.count();
  const int64_t groups =
      count == 0 || options.pairs == 0 ? 0 : std::max<int64_t>(1, options.pairs / count);
  const Objects copies{objects.boxes.repeat({2 * groups, 1}), objects.labels.repeat({2 * groups})};
  auto boxes = copies.boxes.accessor<float, 2>();
  auto labels = copies.labels.accessor<int64_t, 1>();
  for (int64_t query = 0; query < copies.count(); ++query) {
    const RandomKey own = key.with(query);
    if (own.uniform(0) < options.label_noise / 2)
      labels[query] = static_cast<int64_t>(own.below(classes, 1));
    const auto least = static_cast<double>(query / count % 2);
    for (int64_t axis = 0; axis < 2; ++axis) {
      const double half = boxes[query][axis + 2] / 2;
      const auto moved = [&](double edge, uint64_t draw) {
        const double sign = own.below(2, draw) == 0 ? -1 : 1;
        return std::clamp(
            edge + (sign * (least + own.uniform(draw + 1)) * half * options.box_noise), 0.0, 1.0);
      };
      const double low = moved(boxes[query][axis] - half, 2 + (4 * axis));
      const double high = moved(boxes[query][axis] + half, 4 + (4 * axis));
      boxes[query][axis] = static_cast<float>((low + high) / 2);
      boxes[query][axis + 2] = static_cast<float>(high - low);
    }
  }
  return copies;
}

}  // namespace phasor
