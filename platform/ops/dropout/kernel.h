#pragma once

#include "platform/core/element.h"
#include "platform/core/philox.h"

namespace phasor::ops {

/// Backward is the same masking of the gradient.
struct DropoutArguments {
  const void* input;  // [batch, per_sample]
  void* output;
  const int64_t* positions;
  Element element;
  int64_t batch, per_sample;
  uint64_t key;
  uint32_t threshold;  ///< An element whose 32 random bits fall below this is dropped.
  float scale;
  int64_t first_draw;

  /// One draw serves four elements.
  PHASOR_SHARED int64_t draws_per_sample() const { return (per_sample + 3) / 4; }
};

void run_cpu(const DropoutArguments& args);
void run_cuda(const DropoutArguments& args, void* stream);

PHASOR_SHARED Pack<float, 4> dropout_factors(const DropoutArguments& args, int64_t position,
                                             int64_t draw) {
  const RandomBits bits = philox(args.key, args.first_draw + draw, position);
  return {{bits.a < args.threshold ? 0 : args.scale, bits.b < args.threshold ? 0 : args.scale,
           bits.c < args.threshold ? 0 : args.scale, bits.d < args.threshold ? 0 : args.scale}};
}

}  // namespace phasor::ops
