#pragma once

#include "platform/ops/kernel/math.h"

namespace phasor::ops {

struct GeluArguments {
  const void* input;  // [rows, width]
  const void* bias;
  const void* gradient;  // null in forward
  void* output;          // in backward, the input's gradient
  float* partials;       // [groups, width] of the bias's gradient; null in forward
  Element element;
  int64_t rows, groups;
  int width;
};

void run_cpu(const GeluArguments& args);
void run_cuda(const GeluArguments& args, void* stream);

// (1 + tanh u) / 2 is the logistic function of 2u, and 2u = x (a + b x^2).
inline constexpr float kGeluLinear = 1.5957691216057308F;  // 2 sqrt(2 / pi)
inline constexpr float kGeluCubic = kGeluLinear * 0.044715F;

PHASOR_SHARED float gelu_gate(float x) {
  const float exponent = -x * (kGeluLinear + (kGeluCubic * x * x));
  return exponent > 60 ? 0 : reciprocal(1 + fast_exp(exponent));
}

PHASOR_SHARED float gelu(float x) { return x * gelu_gate(x); }

PHASOR_SHARED float gelu_slope(float x) {
  const float gate = gelu_gate(x);
  return gate + (x * gate * (1 - gate) * (kGeluLinear + (3 * kGeluCubic * x * x)));
}

}  // namespace phasor::ops
