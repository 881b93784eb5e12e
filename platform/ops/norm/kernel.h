#pragma once

#include "platform/device/kernel/math.h"

namespace phasor::ops {

/// The CUDA kernels hold a row in the registers of one block, in packs of four.
inline constexpr int kNormPack = 4;
inline constexpr int kMaxNormWidth = 4096;

struct ScaleArguments {
  const float* gain;  // [width], or null
  const float* kept;  // [samples], or null
  int64_t rows_per_sample;

  PHASOR_SHARED float of_row(int64_t row) const {
    return kept == nullptr ? 1.0F : kept[row / rows_per_sample];
  }
};

struct NormArguments {
  const float* stream;  // [rows, width]
  const void* branch;   // or null
  const float* weight;
  const float* bias;  // null for RMSNorm, which takes the mean as 0
  float* sum;
  void* output;
  float* statistics;  // [rows, 2]: the mean, and 1 / deviation
  Element element;
  int64_t rows;
  int width;
  float epsilon;
  ScaleArguments scale;
};

struct NormBackwardArguments {
  const float* sum;
  const float* statistics;
  const float* weight;
  const float* sum_gradient;  // or null
  const void* output_gradient;
  float* stream_gradient;
  void* branch_gradient;  // or null
  float* partials;        // [groups, sums(), width]: the gradients of weight, bias and gain
  Element element;
  int64_t rows, groups;
  int width;
  ScaleArguments scale;
  const void* branch;  // with a gain
  bool centred;

  PHASOR_SHARED int sums() const { return scale.gain == nullptr ? 2 : 3; }
};

void run_cpu(const NormArguments& args);
void run_cuda(const NormArguments& args, void* stream);
void run_cpu(const NormBackwardArguments& args);
void run_cuda(const NormBackwardArguments& args, void* stream);

/// With g the output's gradient times the weight, and x the normalised value: takes the row's
/// means of g and of g x, and returns the gradient of the value before normalising.
PHASOR_SHARED float norm_gradient(float g, float x, float mean_g, float mean_gx, float inverse) {
  return (g - mean_g - (x * mean_gx)) * inverse;
}

}  // namespace phasor::ops
