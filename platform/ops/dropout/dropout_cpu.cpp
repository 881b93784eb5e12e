#include <algorithm>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/dropout/kernel.h"

namespace phasor::ops {
namespace {

constexpr int kDraws = 64;
constexpr int kElements = 4 * kDraws;

template <class T>
PHASOR_SHARED void drop_block(const DropoutArguments& args, int64_t sample, int64_t block) {
  const int64_t position = args.positions[sample];
  Pack<float, kElements> factors;
  for (int draw = 0; draw < kDraws; ++draw) {
    const auto four = dropout_factors(args, position, (block * kDraws) + draw);
    for (int i = 0; i < 4; ++i) factors[(4 * draw) + i] = four[i];
  }
  const int64_t first = block * kElements;
  const auto count = static_cast<int>(std::min<int64_t>(kElements, args.per_sample - first));
  const T* input = static_cast<const T*>(args.input) + (sample * args.per_sample) + first;
  T* output = static_cast<T*>(args.output) + (sample * args.per_sample) + first;
#pragma omp simd
  for (int i = 0; i < count; ++i) output[i] = narrow<T>(widen(input[i]) * factors[i]);
}

}  // namespace

void run_cpu(const DropoutArguments& args) {
  const int64_t blocks = (args.per_sample + kElements - 1) / kElements;
  with_element(args.element, [&]<class T>(T) {
    for_each_item(args.batch * blocks, 32,
                  [&](int64_t item) { drop_block<T>(args, item / blocks, item % blocks); });
  });
}

}  // namespace phasor::ops
