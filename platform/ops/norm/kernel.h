#pragma once

#include "platform/ops/kernel/math.h"

namespace phasor::ops {

/// The CUDA kernels hold a row in the registers of one block, in packs of four.
inline constexpr int kNormPack = 4;
inline constexpr int kMaxNormWidth = 4096;

struct NormArguments {
  const float* stream;  // [rows, width]
  const void* branch;   // or null
  const float* weight;
  const float* bias;
  float* sum;
  void* output;
  float* statistics;  // [rows, 2]: the mean, and 1 / deviation
  Element element;
  int64_t rows;
  int width;
  float epsilon;
};

struct NormBackwardArguments {
  const float* sum;
  const float* statistics;
  const float* weight;
  const float* sum_gradient;  // or null
  const void* output_gradient;
  float* stream_gradient;
  void* branch_gradient;  // or null
  float* partials;        // [groups, 2, width]: the weight's gradient, then the bias's
  Element element;
  int64_t rows, groups;
  int width;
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
