#pragma once

#include "platform/device/kernel/math.h"

namespace phasor::ops {

/// Turns each row of logits into its loss and, in place, into the loss's gradient.
struct SoftmaxLossArguments {
  void* logits;  // [rows, stride]; columns from `classes` on are padding
  const int64_t* targets;
  float* losses;
  Element element;
  int64_t rows;
  int classes, stride;
  float scale;
  bool differentiate;
};

void run_cpu(const SoftmaxLossArguments& args);
void run_cuda(const SoftmaxLossArguments& args, void* stream);

/// A target past the last class makes the loss NaN, which stops the run, and reads nothing.
template <class T>
PHASOR_SHARED float row_loss(const T* row, int64_t target, int classes, float largest, float sum) {
  if (target < 0) return 0;
  return target < classes ? (largest - widen(row[target])) + logf(sum) : NAN;
}

}  // namespace phasor::ops
