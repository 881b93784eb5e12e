#pragma once

// Tiles of tokens in shared memory, and their matmuls. A warp computes 16 rows of each result.

#include "platform/device/kernel/heads.h"
#include "platform/device/kernel/tensor_cores.cuh"

namespace phasor::ops::tiled {

inline constexpr int kWarpRows = 16;
inline constexpr int kBlockRows = 64;
inline constexpr int kBlockThreads = kBlockRows / kWarpRows * kWarp;

/// The padding puts the 8 rows of a matrix into different banks.
template <int kTokens, int kDim>
struct alignas(16) Tile {
  BFloat16 rows[kTokens][kDim + 8];
};

/// A warp's [16, kColumns] in fp32. A lane's entry [j][i] is in row `lane_row(i / 2)` of the block
/// and in column `lane_column(j) + i % 2`.
template <int kColumns>
using Sums = Pack<Pack<float, 4>, kColumns / 8>;

/// A warp's [16, kColumns] in bf16, as the left operand of a matmul.
template <int kColumns>
using Factor = Pack<Matrices, kColumns / 16>;

__device__ __forceinline__ int lane() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int warp_row() { return threadIdx.x / kWarp * kWarpRows; }
__device__ __forceinline__ int lane_row(int half) { return warp_row() + 8 * half + lane() / 4; }
__device__ __forceinline__ int lane_column(int j) { return 8 * j + 2 * (lane() % 4); }

/// Calls `body(j, i)` for each of a lane's entries, unrolled so that they stay in registers.
template <int kColumns, class Body>
__device__ __forceinline__ void for_each_entry(const Body& body) {
#pragma unroll
  for (int j = 0; j < kColumns / 8; ++j) {
#pragma unroll
    for (int i = 0; i < 4; ++i) body(j, i);
  }
}

/// Over the four lanes that share a row.
__device__ __forceinline__ float row_sum(float own) {
  own += __shfl_xor_sync(~0U, own, 1);
  return own + __shfl_xor_sync(~0U, own, 2);
}
__device__ __forceinline__ float row_max(float own) {
  own = fmaxf(own, __shfl_xor_sync(~0U, own, 1));
  return fmaxf(own, __shfl_xor_sync(~0U, own, 2));
}

/// Starts the block's copy of a head's tokens from `first` on. Rows from `end` on repeat the last
/// token, so that they hold numbers which a weight of zero cancels.
template <int kTokens, int kDim>
__device__ __forceinline__ void fetch_tile(Tile<kTokens, kDim>& to, const Heads& from, int row,
                                           int head, int first, int end) {
  constexpr int kPacks = kDim / 8;
  const int channel = threadIdx.x % kPacks * 8;
  const BFloat16* channels = from.at<BFloat16>(row, 0, head) + channel;
#pragma unroll
  for (int pass = 0; pass < kTokens * kPacks; pass += kBlockThreads) {
    const int token = pass / kPacks + threadIdx.x / kPacks;
    start_copy<16>(&to.rows[token][channel],
                   channels + min(first + token, end - 1) * from.token_stride);
  }
}

/// Writes the warp's rows before `end`. They pass through its rows of `spare`, so that they leave
/// in whole sectors.
template <int kDim>
__device__ __forceinline__ void write_rows(const Sums<kDim>& sums, Pack<float, 2> factors,
                                           Tile<kBlockRows, kDim>& spare, const Heads& to, int row,
                                           int head, int first, int end) {
  __syncwarp();
  for_each_entry<kDim>([&](int j, int i) {
    if (i % 2 == 1) return;
    view_as<uint32_t>(&spare.rows[lane_row(i / 2)][lane_column(j)]) =
        narrow_pair(sums[j][i] * factors[i / 2], sums[j][i + 1] * factors[i / 2]);
  });
  __syncwarp();
  constexpr int kPacks = kDim / 8;
  const int channel = lane() % kPacks * 8;
#pragma unroll
  for (int pass = 0; pass < kWarpRows * kPacks; pass += kWarp) {
    const int token = warp_row() + pass / kPacks + lane() / kPacks;
    if (first + token >= end) break;
    view_as<uint4>(to.at<BFloat16>(row, first + token, head) + channel) =
        view_as<uint4>(&spare.rows[token][channel]);
  }
}

template <int kDim>
__device__ __forceinline__ Factor<kDim> warp_rows(const Tile<kBlockRows, kDim>& tile) {
  Factor<kDim> factor;
#pragma unroll
  for (int k = 0; k < kDim / 16; ++k)
    factor[k] = load_matrices(&tile.rows[warp_row() + lane() % 16][16 * k + lane() / 16 * 8]);
  return factor;
}

/// The dot product of each of the warp's rows with each token of the tile.
template <int kTokens, int kDim>
__device__ __forceinline__ Sums<kTokens> dot_products(const Factor<kDim>& rows,
                                                      const Tile<kTokens, kDim>& tile) {
  Sums<kTokens> sums{};
#pragma unroll
  for (int k = 0; k < kDim / 16; ++k) {
#pragma unroll
    for (int j = 0; j < kTokens / 8; j += 2) {
      const Matrices tokens = load_matrices(
          &tile.rows[8 * j + lane() / 16 * 8 + lane() % 8][16 * k + lane() / 8 % 2 * 8]);
      multiply_add(sums[j], rows[k], tokens[0], tokens[1]);
      multiply_add(sums[j + 1], rows[k], tokens[2], tokens[3]);
    }
  }
  return sums;
}

/// Adds to each row the tile's tokens times that row's weights, which are rounded to bf16.
template <int kTokens, int kDim>
__device__ __forceinline__ void add_weighted(Sums<kDim>& sums, const Sums<kTokens>& weights,
                                             const Tile<kTokens, kDim>& tile) {
#pragma unroll
  for (int k = 0; k < kTokens / 16; ++k) {
    const Pack<float, 4>& left = weights[2 * k];
    const Pack<float, 4>& right = weights[2 * k + 1];
    const Matrices rows{narrow_pair(left[0], left[1]), narrow_pair(left[2], left[3]),
                        narrow_pair(right[0], right[1]), narrow_pair(right[2], right[3])};
#pragma unroll
    for (int j = 0; j < kDim / 8; j += 2) {
      const Matrices channels =
          load_transposed_matrices(&tile.rows[16 * k + lane() % 16][8 * j + lane() / 16 * 8]);
      multiply_add(sums[j], rows, channels[0], channels[1]);
      multiply_add(sums[j + 1], rows, channels[2], channels[3]);
    }
  }
}

}  // namespace phasor::ops::tiled
