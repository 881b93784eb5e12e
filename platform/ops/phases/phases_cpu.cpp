#include <array>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/phases/kernel.h"

namespace phasor::ops {
namespace {

PHASOR_SHARED void forward(const PhaseArguments& args, int64_t sample, int64_t head) {
  std::array<double, kMaxPhasePairs> sums{};
  const auto pairs = static_cast<int>(args.pairs);
  for (int64_t token = 0; token < args.tokens; ++token) {
    const int64_t entry = args.entry(sample, token, head);
    const double ratio = args.ratios[entry];
    const double weight = args.weight(sample, token);
    float* phases = args.phases + (entry * pairs);
#pragma omp simd
    for (int j = 0; j < pairs; ++j) {
      sums[j] += weight * integer_power(ratio, j);
      phases[j] = static_cast<float>(wrap_angle(sums[j]));
    }
  }
}

// A token's ratio reaches the phases of all later tokens.
PHASOR_SHARED void backward(const PhaseArguments& args, int64_t sample, int64_t head) {
  std::array<double, kMaxPhasePairs> later{};
  const auto pairs = static_cast<int>(args.pairs);
  for (int64_t token = args.tokens - 1; token >= 0; --token) {
    const int64_t entry = args.entry(sample, token, head);
    const double ratio = args.ratios[entry];
    const float* gradient = args.phases + (entry * pairs);
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int j = 0; j < pairs; ++j) {
      later[j] += gradient[j];
      total += later[j] * power_slope(ratio, j);
    }
    args.ratio_gradient[entry] = args.weight(sample, token) * total;
  }
}

}  // namespace

void run_cpu(const PhaseArguments& args) {
  for_each_item(args.sequences(), 1, [&](int64_t sequence) {
    const int64_t sample = sequence / args.heads;
    const int64_t head = sequence % args.heads;
    args.ratio_gradient == nullptr ? forward(args, sample, head) : backward(args, sample, head);
  });
}

}  // namespace phasor::ops
