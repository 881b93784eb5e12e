// A row of threads takes one query and head, and divides its channels. Each works out the points.
#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/deformable/kernel.h"

namespace phasor::ops {
namespace {

template <class T>
struct QueryHead {
  const DeformableArguments& args;
  int64_t item;
  bool exists;  // Rows past the end repeat the last one, since a warp shuffles as a whole.
  const T* sampling;
  const float* anchors;
  int64_t first_value;
  float largest, inverse_total = 0;

  __device__ __forceinline__ explicit QueryHead(const DeformableArguments& all) : args(all) {
    const int64_t items = int64_t{args.batch} * args.queries * args.heads;
    const int count = args.levels * args.points;
    item = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
    exists = item < items;
    if (!exists) item = items - 1;
    const int64_t row = item / args.heads;
    sampling = static_cast<const T*>(args.sampling) + 3 * item * count;
    anchors = args.anchors_of(row);
    first_value =
        (row / args.queries * args.cells * args.heads + item % args.heads) * args.head_dim;
    largest = logit(0);
    for (int i = 1; i < count; ++i) largest = fmaxf(largest, logit(i));
    for (int i = 0; i < count; ++i) inverse_total += __expf(logit(i) - largest);
    inverse_total = __fdividef(1, inverse_total);
  }

  __device__ __forceinline__ float logit(int i) const { return widen(sampling[3 * i + 2]); }
  __device__ __forceinline__ float share(int i) const {
    return __expf(logit(i) - largest) * inverse_total;
  }
  __device__ __forceinline__ Footprint around(int level, int i) const {
    const float* anchor = anchors + 4 * level;
    return {
        neighbours_of(anchor[0] + widen(sampling[3 * i]) * anchor[2], args.level[level].columns),
        neighbours_of(anchor[1] + widen(sampling[3 * i + 1]) * anchor[3], args.level[level].rows)};
  }
  __device__ __forceinline__ int64_t place(const Footprint& of, int corner, int level) const {
    return first_value + int64_t{of.cell(corner, args.level[level])} * (args.heads * args.head_dim);
  }
};

template <class T, int N>
__global__ void deformable_kernel(const __grid_constant__ DeformableArguments args) {
  const QueryHead<T> own(args);
  if (!own.exists) return;
  for (int channel = threadIdx.x * N; channel < args.head_dim; channel += blockDim.x * N) {
    Pack<float, N> sum{};
    for (int level = 0; level < args.levels; ++level) {
      for (int i = level * args.points; i < (level + 1) * args.points; ++i) {
        const Footprint around = own.around(level, i);
        const float share = own.share(i);
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
          const Pack<float, N> cell = load<N>(static_cast<const T*>(args.value) +
                                              own.place(around, corner, level) + channel);
          for (int j = 0; j < N; ++j) sum[j] += share * around.weight(corner) * cell[j];
        }
      }
    }
    store<N>(static_cast<T*>(args.output) + own.item * args.head_dim + channel, sum);
  }
}

__device__ __forceinline__ float sum_over_row(float value) {
  for (int distance = blockDim.x / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

// Neighbouring threads take neighbouring channels, so that their atomic additions travel together.
template <class T, bool kFixed>
__global__ void deformable_backward_kernel(
    const __grid_constant__ DeformableBackwardArguments all) {
  const DeformableArguments& args = all.forward;
  const QueryHead<T> own(args);
  const int count = args.levels * args.points;
  const T* gradient = static_cast<const T*>(args.output) + own.item * args.head_dim;
  float* result = all.sampling_gradient + 3 * own.item * count;
  const bool writes = own.exists && threadIdx.x == 0;
  const float scale = kFixed ? *all.fixed_scale : 1;
  float total = 0;
  for (int level = 0; level < args.levels; ++level) {
    for (int i = level * args.points; i < (level + 1) * args.points; ++i) {
      const Footprint around = own.around(level, i);
      const float share = own.share(i);
      float across = 0, down = 0, point = 0;
      for (int channel = threadIdx.x; channel < args.head_dim; channel += blockDim.x) {
        const float shared = widen(gradient[channel]) * share;
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
          const int64_t at = own.place(around, corner, level) + channel;
          const float product = widen(static_cast<const T*>(args.value)[at]) * shared;
          across += around.slope_across(corner) * product;
          down += around.slope_down(corner) * product;
          point += around.weight(corner) * product;
          const float term = around.weight(corner) * shared;
          if (!own.exists || term == 0) continue;
          if constexpr (kFixed) {
            atomicAdd(static_cast<unsigned long long*>(all.value_gradient) + at,
                      static_cast<unsigned long long>(static_cast<long long>(term * scale)));
          } else {
            atomicAdd(static_cast<float*>(all.value_gradient) + at, term);
          }
        }
      }
      across = sum_over_row(across);
      down = sum_over_row(down);
      point = sum_over_row(point);
      total += point;
      if (!writes) continue;
      result[3 * i] = across * own.anchors[4 * level + 2];
      result[3 * i + 1] = down * own.anchors[4 * level + 3];
      result[3 * i + 2] = point;
    }
  }
  for (int i = 0; writes && i < count; ++i) result[3 * i + 2] -= own.share(i) * total;
}

template <class Kernel, class Arguments>
void launch_rows(Kernel kernel, const DeformableArguments& sizes, int pack, void* stream,
                 const Arguments& args) {
  int lanes = 1;
  while (lanes < kWarp && lanes * pack < sizes.head_dim) lanes *= 2;
  const int64_t items = int64_t{sizes.batch} * sizes.queries * sizes.heads;
  launch_kernel(kernel, blocks_for(items, kThreads / lanes), dim3(lanes, kThreads / lanes), stream,
                args);
}

}  // namespace

void run_cuda(const DeformableArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    args.head_dim % 8 == 0 ? launch_rows(deformable_kernel<T, 8>, args, 8, stream, args)
                           : launch_rows(deformable_kernel<T, 1>, args, 1, stream, args);
  });
}

void run_cuda(const DeformableBackwardArguments& args, void* stream) {
  with_element(args.forward.element, [&]<class T>(T) {
    launch_rows(args.fixed_scale != nullptr ? deformable_backward_kernel<T, true>
                                            : deformable_backward_kernel<T, false>,
                args.forward, 1, stream, args);
  });
}

}  // namespace phasor::ops
