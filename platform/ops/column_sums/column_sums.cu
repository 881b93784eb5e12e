#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/column_sums/kernel.h"

namespace phasor::ops {
namespace {

constexpr int kPacks = 8;  // one cache line of a row
constexpr int kLanes = 64;

// A block takes a strip of columns in one group. Each lane sums every 64th row of it.
template <class T, int N>
__global__ void __launch_bounds__(kPacks* kLanes) column_sums(const ColumnSumArguments args) {
  __shared__ float of_lane[kLanes][kPacks * N + 1];
  const int strip = blockIdx.x * kPacks * N;
  const int column = strip + threadIdx.x * N;
  Pack<float, N> own{};
  const int64_t end = column < args.width ? args.first_row(blockIdx.y + 1) : 0;
#pragma unroll 4
  for (int64_t row = args.first_row(blockIdx.y) + threadIdx.y; row < end; row += kLanes) {
    const auto values = load<N>(static_cast<const T*>(args.input) + row * args.stride + column);
    for (int i = 0; i < N; ++i) own[i] += values[i];
  }
  for (int i = 0; i < N; ++i) of_lane[threadIdx.y][threadIdx.x * N + i] = own[i];
  __syncthreads();

  const int place = threadIdx.y * kPacks + threadIdx.x;
  if (place >= kPacks * N || strip + place >= args.width) return;
  float total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += of_lane[lane][place];
  float& sum = args.sums[int64_t{blockIdx.y} * args.width + strip + place];
  sum = args.accumulate ? sum + total : total;
}

template <class T, int N>
void run(const ColumnSumArguments& args, void* stream) {
  launch_kernel(column_sums<T, N>,
                dim3(blocks_for(args.width, kPacks * N), blocks_for(args.groups, 1)),
                dim3(kPacks, kLanes), stream, args);
}

}  // namespace

void run_cuda(const ColumnSumArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    constexpr int kPack = 16 / sizeof(T);
    const bool aligned = args.width % kPack == 0 && args.stride % kPack == 0 &&
                         reinterpret_cast<uintptr_t>(args.input) % 16 == 0;
    aligned ? run<T, kPack>(args, stream) : run<T, 1>(args, stream);
  });
}

}  // namespace phasor::ops
