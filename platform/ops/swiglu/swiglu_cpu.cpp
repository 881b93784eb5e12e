#include "platform/device/kernel/cpu.h"
#include "platform/ops/swiglu/kernel.h"

namespace phasor::ops {
namespace {

template <class T>
PHASOR_SHARED void swiglu_row(const SwiGluArguments& args, int64_t row) {
  const int width = args.width;
  const T* gate = static_cast<const T*>(args.input) + (2 * row * width);
  const T* up = gate + width;
  if (args.gradient == nullptr) {
    T* output = static_cast<T*>(args.output) + (row * width);
#pragma omp simd
    for (int i = 0; i < width; ++i)
      output[i] = narrow<T>(silu(widen(gate[i])).value * widen(up[i]));
    return;
  }
  const T* gradient = static_cast<const T*>(args.gradient) + (row * width);
  T* to_gate = static_cast<T*>(args.output) + (2 * row * width);
  T* to_up = to_gate + width;
#pragma omp simd
  for (int i = 0; i < width; ++i) {
    const Silu at = silu(widen(gate[i]));
    to_gate[i] = narrow<T>(widen(gradient[i]) * widen(up[i]) * at.slope);
    to_up[i] = narrow<T>(widen(gradient[i]) * at.value);
  }
}

}  // namespace

void run_cpu(const SwiGluArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    for_each_item(args.rows, 1 + (8192 / args.width),
                  [&](int64_t row) { swiglu_row<T>(args, row); });
  });
}

}  // namespace phasor::ops
