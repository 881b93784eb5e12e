#pragma once

#include <cstdint>
#include <functional>

/// Vectorises a loop of a few whole vectors, whose iterations are independent. With `omp simd`,
/// Clang would unroll such a loop and lose the vectors.
#ifdef __clang__
#define PHASOR_EACH_LANE \
  _Pragma("clang loop vectorize(assume_safety) interleave_count(1) unroll(disable)")
#else
#define PHASOR_EACH_LANE _Pragma("omp simd")
#endif

/// The same for about a dozen iterations, which are too few for the widest vectors.
#ifdef __clang__
#define PHASOR_FEW_LANES \
  _Pragma("clang loop vectorize(assume_safety) vectorize_width(4) interleave_count(1)")
#else
#define PHASOR_FEW_LANES _Pragma("omp simd simdlen(4)")
#endif

/// After the parameters of a lambda within a kernel's body. Clang flattens only the body's own
/// calls, and compiles what it does not inline for the baseline.
#define PHASOR_INLINE __attribute__((always_inline))

/// Runs CPU kernels on the thread pool, compiled for the widest vectors that the processor has.
namespace phasor::ops {

enum class VectorUnit : uint8_t { Baseline, Avx2, Avx512 };

/// The processor's, unless ATEN_CPU_CAPABILITY narrows it, as it does for LibTorch's kernels.
VectorUnit widest_vector_unit();

/// The unit that kernels use: the widest, unless a test chooses a narrower one.
VectorUnit& vector_unit();

/// Whether that unit multiplies pairs of bf16 at twice the rate of fp32, as AMD's AVX512-BF16 does.
bool multiplies_pairs();

/// Whether the processor has Intel's AMX for bf16, which only LibTorch uses.
bool has_matrix_unit();

int thread_count();

/// Cuts [0, count) into one range per thread, of at least `grain` items.
void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& body);

/// Memory of this thread, aligned to a cache line, that lasts until the thread's next call.
float* thread_scratch(int64_t floats);

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma"),
  gnu::flatten]] void loop_avx512(const Body& body, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) body(i);
}

template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void loop_avx2(const Body& body, int64_t begin,
                                                         int64_t end) {
  for (int64_t i = begin; i < end; ++i) body(i);
}
#endif

/// Calls `body(i)` for each i in [begin, end), on this thread. The body, and all that it calls,
/// must be inline.
template <class Body>
void vector_loop(int64_t begin, int64_t end, const Body& body) {
#ifdef __x86_64__
  if (vector_unit() == VectorUnit::Avx512) return loop_avx512(body, begin, end);
  if (vector_unit() == VectorUnit::Avx2) return loop_avx2(body, begin, end);
#endif
  for (int64_t i = begin; i < end; ++i) body(i);
}

/// Calls a copy of `body` once, in the same way. What it captured by value then stays in registers.
template <class Body>
void vectorised(const Body& body) {
  vector_loop(0, 1, [&](int64_t) { Body(body).operator()(); });
}

/// Calls `body(i)` in the same way for each i below `count`, on the thread pool.
template <class Body>
void for_each_item(int64_t count, int64_t grain, const Body& body) {
  parallel_ranges(count, grain, [&](int64_t begin, int64_t end) { vector_loop(begin, end, body); });
}

}  // namespace phasor::ops
