#include "platform/parameters/initializers.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/cpu.h"

namespace phasor {

Initializer constant(double value) {
  return [value](at::IntArrayRef shape, RandomKey) { return at::full(shape, value, at::kFloat); };
}

Initializer normal(double deviation) {
  return [deviation](at::IntArrayRef shape, RandomKey key) {
    return random_normal(shape, key).mul_(deviation);
  };
}

Initializer uniform(double bound) {
  return [bound](at::IntArrayRef shape, RandomKey key) {
    at::Tensor values = at::empty(shape, at::kFloat);
    uint64_t index = 0;
    for (float& value : std::span(values.data_ptr<float>(), values.numel())) {
      value = static_cast<float>(bound * ((2 * key.uniform(index++)) - 1));
    }
    return values;
  };
}

at::Tensor random_normal(at::IntArrayRef shape, RandomKey key) {
  constexpr int64_t kBlock = 4096;
  at::Tensor values = at::empty(shape, at::kFloat);
  const int64_t count = values.numel();
  const std::span all(values.data_ptr<float>(), count);
  ops::parallel_ranges((count + kBlock - 1) / kBlock, 4, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kBlock;
    key.fill_normal(all.subspan(first, std::min(end * kBlock, count) - first), first);
  });
  return values;
}

}  // namespace phasor
