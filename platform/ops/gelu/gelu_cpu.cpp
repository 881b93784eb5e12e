#include <algorithm>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/gelu/kernel.h"

namespace phasor::ops {
namespace {

template <class T, GeluForm kForm>
PHASOR_SHARED void gelu_row(const GeluArguments& args, int64_t row, float* partial) {
  const int width = args.width;
  const T* input = static_cast<const T*>(args.input) + (row * width);
  const T* bias = static_cast<const T*>(args.bias);
  T* output = static_cast<T*>(args.output) + (row * width);
  if (partial == nullptr) {
#pragma omp simd
    for (int i = 0; i < width; ++i)
      output[i] = narrow<T>(gelu<kForm>(widen(input[i]) + widen(bias[i])));
    return;
  }
  const T* gradient = static_cast<const T*>(args.gradient) + (row * width);
#pragma omp simd
  for (int i = 0; i < width; ++i) {
    const float value = widen(gradient[i]) * gelu_slope<kForm>(widen(input[i]) + widen(bias[i]));
    output[i] = narrow<T>(value);
    partial[i] += value;
  }
}

}  // namespace

void run_cpu(const GeluArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    for_each_item(args.groups, 1, [&](int64_t group) {
      float* partial = args.partials == nullptr ? nullptr : args.partials + (group * args.width);
      if (partial != nullptr) std::fill_n(partial, args.width, 0.0F);
      const int64_t end = args.rows * (group + 1) / args.groups;
      for (int64_t row = args.rows * group / args.groups; row < end; ++row) {
        if (args.form == GeluForm::Tanh) gelu_row<T, GeluForm::Tanh>(args, row, partial);
        if (args.form == GeluForm::Exact) gelu_row<T, GeluForm::Exact>(args, row, partial);
        if (args.form == GeluForm::Quick) gelu_row<T, GeluForm::Quick>(args, row, partial);
      }
    });
  });
}

}  // namespace phasor::ops
