#pragma once

#include "platform/device/kernel/math.h"

namespace phasor::ops {

struct SwiGluArguments {
  const void* input;     // [rows, 2 * width]
  const void* gradient;  // [rows, width]; null in forward
  void* output;          // [rows, width]; in backward, the input's gradient
  Element element;
  int64_t rows;
  int width;
};

void run_cpu(const SwiGluArguments& args);
void run_cuda(const SwiGluArguments& args, void* stream);

struct Silu {
  float value, slope;
};

PHASOR_SHARED Silu silu(float x) {
  const float gate = logistic(x);
  return {x * gate, gate * (1 + (x * (1 - gate)))};
}

}  // namespace phasor::ops
