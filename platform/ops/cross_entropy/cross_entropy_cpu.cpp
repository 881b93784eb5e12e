#include <algorithm>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/cross_entropy/kernel.h"

namespace phasor::ops {
namespace {

template <class T>
PHASOR_SHARED void softmax_loss(const SoftmaxLossArguments& args, int64_t index) {
  T* row = static_cast<T*>(args.logits) + (index * args.stride);
  const int64_t target = args.targets[index];
  const int classes = args.classes;

  // A maximum per lane vectorises without -ffast-math.
  constexpr int kLanes = 64;
  Pack<float, kLanes> lanes;
  std::fill_n(lanes.items, kLanes, -INFINITY);
  int next = 0;
  for (; next + kLanes <= classes; next += kLanes) {
#pragma omp simd
    for (int i = 0; i < kLanes; ++i) {
      const float logit = widen(row[next + i]);
      lanes[i] = logit > lanes[i] ? logit : lanes[i];
    }
  }
  float largest = *std::max_element(lanes.items, lanes.items + kLanes);
  for (; next < classes; ++next) largest = std::max(largest, widen(row[next]));

  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < classes; ++i) sum += fast_exp(widen(row[i]) - largest);
  const float loss = row_loss(row, target, classes, largest, sum);
  args.losses[index] = loss;
  if (!args.differentiate) return;

  const float scale = target < 0 ? 0 : args.scale;
  const float factor = scale / sum;
#pragma omp simd
  for (int i = 0; i < classes; ++i) row[i] = narrow<T>(factor * fast_exp(widen(row[i]) - largest));
  std::fill(row + classes, row + args.stride, narrow<T>(0));
  if (target >= 0 && target < classes) row[target] = narrow<T>(scale * expm1f(-loss));
}

}  // namespace

void run_cpu(const SoftmaxLossArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    for_each_item(args.rows, 1 + (16384 / args.classes),
                  [&](int64_t row) { softmax_loss<T>(args, row); });
  });
}

}  // namespace phasor::ops
