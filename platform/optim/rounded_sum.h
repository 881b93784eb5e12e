#pragma once

#include <cstdint>

namespace phasor {

/// sum = alpha * sum + beta * addend, rounded to bf16 but kept as fp32. The bits do not depend on
/// the number of threads.
void write_rounded_sum(float* sum, const float* addend, int64_t count, float alpha, float beta);

}  // namespace phasor
