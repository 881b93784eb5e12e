#pragma once

#include <cmath>

#include "platform/ops/kernel/element.h"

namespace phasor::ops {

inline constexpr int kDecayBlock = 64;

struct AdamWArguments {
  float *master, *gradient, *mean, *variance;
  BFloat16* compute;  // or null
  const bool* decays;
  const float* gradient_scale;
  int64_t count;
  float mean_rate, variance_rate;  ///< One minus each beta.
  float step_size, variance_correction, epsilon;
  float shrink;  ///< What weight decay multiplies a weight by.
};

void run_cpu(const AdamWArguments& args);
void run_cuda(const AdamWArguments& args, void* stream);

/// Updates N elements that lie in one decay block.
template <int N>
PHASOR_SHARED void adamw_pack(const AdamWArguments& args, int64_t first) {
  const float scale = *args.gradient_scale;
  const float shrink = args.decays[first / kDecayBlock] ? args.shrink : 1.0F;
  const auto gradient = load<N>(args.gradient + first);
  auto weight = load<N>(args.master + first);
  auto mean = load<N>(args.mean + first);
  auto variance = load<N>(args.variance + first);
  for (int i = 0; i < N; ++i) {
    const float g = gradient[i] * scale;
    mean[i] += args.mean_rate * (g - mean[i]);
    variance[i] += args.variance_rate * ((g * g) - variance[i]);
    const float size = (sqrtf(variance[i]) * args.variance_correction) + args.epsilon;
    weight[i] = (weight[i] * shrink) - (args.step_size * mean[i] / size);
  }
  store<N>(args.master + first, weight);
  store<N>(args.mean + first, mean);
  store<N>(args.variance + first, variance);
  store<N>(args.gradient + first, {});
  if (args.compute != nullptr) store<N>(args.compute + first, weight);
}

}  // namespace phasor::ops
