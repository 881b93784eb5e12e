#include <algorithm>

#include "platform/core/arithmetic.h"
#include "platform/core/element.h"
#include "platform/device/kernel/cpu.h"
#include "platform/optim/rounded_sum.h"

namespace phasor {

void write_rounded_sum(float* sum, const float* addend, int64_t count, float alpha, float beta) {
  constexpr int64_t kPiece = 16384;
  ops::for_each_item(divide_up(count, kPiece), 1, [=](int64_t piece) {
    const int64_t end = std::min(count, (piece + 1) * kPiece);
#pragma omp simd
    for (int64_t i = piece * kPiece; i < end; ++i)
      sum[i] = widen(ops::narrow<ops::BFloat16>((alpha * sum[i]) + (beta * addend[i])));
  });
}

}  // namespace phasor
