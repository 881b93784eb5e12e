#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "platform/parameters/parameter.h"

namespace phasor {

/// What one shard of a bucket holds of a range of its elements.
struct ShardSpan {
  int shard;
  int64_t in_shard;  ///< Where it starts, from the start of the shard,
  int64_t in_range;  ///< and from the start of the range.
  int64_t count;
};

/// Parameters that share a flat buffer, and whose gradients are reduced in one collective.
struct Bucket {
  struct Member {
    size_t parameter;
    int64_t offset;
  };
  std::vector<Member> members;
  /// In elements: a multiple of `kShardAlignment` times the number of shards.
  int64_t extent = 0;
  bool fp32 = false;  ///< Of the parameters that compute in fp32 whatever the precision.
  /// With sharded weights: the block whose matrices it holds. It is whole only while in use.
  std::optional<size_t> block;

  /// How the `count` elements from `first` divide among that many shards.
  std::vector<ShardSpan> spans(int shards, int64_t first, int64_t count) const;
};

inline constexpr int64_t kBucketElements = int64_t{6} << 20;

/// Shards and matrices start at multiples of this, so that a bf16 matrix's address modulo 256, by
/// which cuBLAS chooses its kernels, does not depend on the sharding.
inline constexpr int64_t kShardAlignment = 2 * kSliceAlignment;

/// Of the trained parameters: first those in fp32, which are few, then the others in the order of
/// their use. With `by_block`, the blocks' matrices come last, in a bucket for each block.
std::vector<Bucket> plan_buckets(const std::deque<Parameter>& parameters, int shards,
                                 bool by_block = false, int64_t bucket_elements = kBucketElements);

/// For sharded weights: a bucket for the frozen matrices of each block that has any.
std::vector<Bucket> plan_frozen_buckets(const std::deque<Parameter>& parameters, int shards);

}  // namespace phasor
