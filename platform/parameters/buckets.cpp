#include "platform/parameters/buckets.h"

namespace phasor {
namespace {

void append_to(Bucket& bucket, const Parameter& parameter) {
  if (!bucket.fp32 && parameter.spec().shape.size() > 1)
    bucket.extent = round_up(bucket.extent, kShardAlignment);
  bucket.members.push_back({parameter.index(), bucket.extent});
  bucket.extent += parameter.extent();
}

void add_block_buckets(const std::deque<Parameter>& parameters, bool frozen,
                       std::vector<Bucket>& buckets) {
  for (const Parameter& parameter : parameters) {
    if (!parameter.block() || parameter.is_frozen() != frozen) continue;
    if (buckets.empty() || buckets.back().block != parameter.block())
      buckets.push_back({.block = parameter.block()});
    append_to(buckets.back(), parameter);
  }
}

std::vector<Bucket> padded_for(int shards, std::vector<Bucket> buckets) {
  for (Bucket& bucket : buckets) bucket.extent = round_up(bucket.extent, shards * kShardAlignment);
  return buckets;
}

}  // namespace

std::vector<ShardSpan> Bucket::spans(int shards, int64_t first, int64_t count) const {
  const int64_t length = extent / shards;
  std::vector<ShardSpan> all;
  for (int64_t done = 0; done < count; done += all.back().count) {
    const int64_t in_shard = (first + done) % length;
    all.push_back({static_cast<int>((first + done) / length), in_shard, done,
                   std::min(count - done, length - in_shard)});
  }
  return all;
}

std::vector<Bucket> plan_buckets(const std::deque<Parameter>& parameters, int shards, bool by_block,
                                 int64_t bucket_elements) {
  std::vector<Bucket> buckets;
  for (const bool fp32 : {true, false}) {
    for (const Parameter& parameter : parameters) {
      if (parameter.spec().fp32 != fp32 || parameter.is_frozen() || (by_block && parameter.block()))
        continue;
      // A large parameter gets its own bucket, so the embedding, done last, delays no other.
      if (buckets.empty() || buckets.back().fp32 != fp32 ||
          buckets.back().extent + parameter.extent() > bucket_elements) {
        buckets.push_back({.fp32 = fp32});
      }
      append_to(buckets.back(), parameter);
    }
  }
  if (by_block) add_block_buckets(parameters, /*frozen=*/false, buckets);
  return padded_for(shards, std::move(buckets));
}

std::vector<Bucket> plan_frozen_buckets(const std::deque<Parameter>& parameters, int shards) {
  std::vector<Bucket> buckets;
  add_block_buckets(parameters, /*frozen=*/true, buckets);
  return padded_for(shards, std::move(buckets));
}

}  // namespace phasor
