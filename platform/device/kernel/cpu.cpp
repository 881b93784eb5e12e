#include "platform/device/kernel/cpu.h"

#include <ATen/Parallel.h>
#include <torch/csrc/stable/c/shim.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <atomic>
#include <vector>

namespace phasor::ops {

VectorUnit widest_vector_unit() {
#ifdef __x86_64__
  const char* variable = std::getenv("ATEN_CPU_CAPABILITY");
  const std::string_view allowed = variable != nullptr ? variable : "";
  if (allowed == "default") return VectorUnit::Baseline;
  if (allowed != "avx2" && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
    return VectorUnit::Avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return VectorUnit::Avx2;
#endif
  return VectorUnit::Baseline;
}

VectorUnit& vector_unit() {
  static VectorUnit unit = widest_vector_unit();
  return unit;
}

bool multiplies_pairs() {
#ifdef __x86_64__
  return vector_unit() == VectorUnit::Avx512 && __builtin_cpu_is("amd") &&
         __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

bool has_matrix_unit() {
#ifdef __x86_64__
  static const bool has = [] {
    constexpr unsigned kAmxBf16 = 1U << 22;
    unsigned other = 0;
    unsigned features = 0;
    return __get_cpuid_count(7, 0, &other, &other, &other, &features) != 0 &&
           (features & kAmxBf16) != 0;
  }();
  return has && vector_unit() == VectorUnit::Avx512;
#else
  return false;
#endif
}

int thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

float* thread_scratch(int64_t floats) {
  struct alignas(64) Line {
    std::array<float, 16> items;
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * 16 < floats) lines = std::vector<Line>((floats + 15) / 16);
  return reinterpret_cast<float*>(lines.data());
}

// at::parallel_for is a template, which runs on one thread in code that is compiled without OpenMP,
// and with it might start a second runtime beside LibTorch's. This one is compiled into LibTorch.
void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& body) {
  struct Work {
    const std::function<void(int64_t, int64_t)>& body;
    std::atomic_flag has_failed;
    std::exception_ptr failure;
  } work{body};
  const auto run = [](int64_t begin, int64_t end, void* context) {
    Work& own = *static_cast<Work*>(context);
    try {
      own.body(begin, end);
    } catch (...) {
      if (!own.has_failed.test_and_set()) own.failure = std::current_exception();
    }
  };
  TORCH_CHECK(torch_parallel_for(0, count, grain, run, &work) == 0, "LibTorch's threads failed");
  if (work.failure) std::rethrow_exception(work.failure);
}

}  // namespace phasor::ops
