#include "datasets/image/classification/shuffle.h"

#include <algorithm>
#include <deque>

#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/readers/splits.h"
#include "datasets/io/bytes.h"
#include "datasets/io/progress.h"
#include "datasets/io/threads.h"
#include "platform/core/arithmetic.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// Each holds a shard in memory.
constexpr int kMostShardsAtOnce = 4;

std::string range_name(int64_t range) { return fmt::format("range-{:02}", range); }

/// The spills of one range.
class RangeSpills {
 public:
  RangeSpills(const ImageJob& job, const std::vector<PartReceipt>& parts, int64_t range)
      : job_(&job) {
    job.world.together([&] {
      for (const PartReceipt& part : parts) {
        for (const ShardEntry& spill : part.spills[range]) {
          entries_.push_back(&spill);
          readers_.emplace_back(job.out->work_folder(), spill, spill_fields(), files_);
        }
      }
    });
  }

  /// Collective.
  std::vector<SpillKey> sorted_keys() const {
    const Communicator& world = job_->world;
    const Field& field = spill_fields()[1];
    std::vector<SpillKey> keys;
    world.together([&] {
      for (int64_t i = world.rank(); i < std::ssize(readers_); i += world.size()) {
        const std::string bytes = readers_[i].values(field, 0, entries_[i]->values.at(field.name));
        for (int64_t k = 0; k < entries_[i]->records; ++k) {
          keys.emplace_back(number_at<SpillKey>(bytes, k)).spill = i;
        }
      }
    });
    const std::vector<std::string> shares = world.all_gather(std::string(bytes_of(keys)));
    keys.clear();
    for (const std::string& share : shares) {
      for (size_t k = 0; k < share.size() / sizeof(SpillKey); ++k) {
        keys.push_back(number_at<SpillKey>(share, k));
      }
    }
    std::ranges::sort(keys);
    return keys;
  }

  std::string image(const SpillKey& key) const {
    return readers_[key.spill].values(spill_fields()[0], key.offset, key.bytes);
  }

  void remove() const {
    for (const ShardEntry* spill : entries_) fs::remove(job_->out->work_folder() / spill->file);
  }

 private:
  const ImageJob* job_;
  OpenFiles files_;
  std::vector<const ShardEntry*> entries_;
  std::deque<ShardReader> readers_;
};

/// Moves the first `wanted` training images to validation, never parting copies. Returns how many.
int64_t hold_out_first(std::vector<SpillKey>& keys, int64_t wanted) {
  int64_t held = 0;
  uint64_t last = 0;
  for (SpillKey& key : keys) {
    if (key.split != static_cast<int64_t>(SourceSplit::Train)) continue;
    if (held >= wanted && (held == 0 || key.hash != last)) break;
    key.split = static_cast<int64_t>(SourceSplit::Val);
    last = key.hash;
    ++held;
  }
  return held;
}

int64_t count_copies(const std::vector<SpillKey>& keys) {
  int64_t copies = 0;
  for (size_t i = 1; i < keys.size(); ++i) copies += keys[i].hash == keys[i - 1].hash ? 1 : 0;
  return copies;
}

struct ShardCut {
  std::string split;
  std::string label;
  std::vector<SpillKey> keys;
};

std::vector<ShardCut> cut_shards(const std::vector<SpillKey>& keys, int64_t range,
                                 int64_t shard_bytes) {
  std::vector<ShardCut> cuts;
  for (const SourceSplit split : kSourceSplits) {
    int64_t filled = shard_bytes;
    int64_t count = 0;
    for (const SpillKey& key : keys) {
      if (key.split != static_cast<int64_t>(split)) continue;
      if (filled >= shard_bytes) {
        cuts.push_back(
            {std::string(stored_name(split)), fmt::format("{:02}-{:05}", range, count++)});
        filled = 0;
      }
      cuts.back().keys.push_back(key);
      filled += key.bytes;
    }
  }
  return cuts;
}

/// Collective.
ShardLists write_cuts(const ImageJob& job, const RangeSpills& spills,
                      const std::vector<ShardCut>& cuts, const std::vector<Field>& fields,
                      Progress& progress) {
  const Communicator& world = job.world;
  std::vector<ShardEntry> mine(divide_up(std::ssize(cuts) - world.rank(), world.size()));
  world.together([&] {
    for_each_index(std::ssize(mine), std::min(job.threads, kMostShardsAtOnce), [&](int64_t i) {
      const ShardCut& cut = cuts[(i * world.size()) + world.rank()];
      ShardWriter shard(fields);
      for (const SpillKey& key : cut.keys) {
        const auto label = static_cast<int32_t>(key.label);
        shard.add({{ImageDataset::kImageField, spills.image(key)},
                   {ImageDataset::kLabelField, bytes_of(std::span(&label, 1))}});
      }
      mine[i] = job.out->write_shard(shard, cut.split, cut.label);
      progress.add(shard.records());
    });
  });
  std::vector<Json> by_rank;
  for (const std::string& theirs : world.all_gather(dump_json(mine)))
    by_rank.push_back(Json::parse(theirs));
  ShardLists shards;
  for (size_t i = 0; i < cuts.size(); ++i) {
    const auto entry = by_rank[i % by_rank.size()].at(i / by_rank.size()).get<ShardEntry>();
    if (static_cast<int>(i % by_rank.size()) != world.rank()) progress.add(entry.records);
    shards[cuts[i].split].push_back(entry);
  }
  return shards;
}

std::optional<RangeReceipt> saved_range(const ImageJob& job, int64_t range) {
  const std::optional<Json> saved = job.out->read_receipt(range_name(range));
  if (!saved || saved->at("stamp") != job.plan->stamp) return std::nullopt;
  RangeReceipt receipt = *saved;
  const auto is_there = [&](const ShardEntry& shard) { return job.out->holds(shard); };
  for (const auto& [split, shards] : receipt.shards) {
    if (!std::ranges::all_of(shards, is_there)) return std::nullopt;
  }
  return receipt;
}

}  // namespace

std::vector<RangeReceipt> finished_ranges(const ImageJob& job) {
  std::vector<RangeReceipt> ranges;
  job.world.on_root([&] {
    while (std::optional<RangeReceipt> saved = saved_range(job, std::ssize(ranges))) {
      ranges.push_back(std::move(*saved));
    }
    // An older receipt must be gone before the shards that it lists are overwritten.
    for (int64_t range = std::ssize(ranges); range < job.plan->ranges; ++range) {
      job.out->remove_receipt(range_name(range));
    }
  });
  return Json::parse(job.world.broadcast(dump_json(ranges))).get<std::vector<RangeReceipt>>();
}

void shuffle_images(const ImageJob& job, const std::vector<PartReceipt>& parts,
                    const std::vector<Field>& fields, int64_t hold_out,
                    std::vector<RangeReceipt>& ranges) {
  int64_t left = 0;
  for (const PartReceipt& part : parts) {
    for (const auto& spills : std::span(part.spills).subspan(ranges.size())) {
      for (const ShardEntry& spill : spills) left += spill.records;
    }
  }
  for (const RangeReceipt& range : ranges) hold_out -= range.held_out;
  Progress progress("shuffling", left, 1);
  for (int64_t range = std::ssize(ranges); range < job.plan->ranges; ++range) {
    const RangeSpills spills(job, parts, range);
    std::vector<SpillKey> keys = spills.sorted_keys();
    RangeReceipt receipt{.stamp = job.plan->stamp,
                         .held_out = hold_out_first(keys, hold_out),
                         .copies = count_copies(keys)};
    hold_out -= receipt.held_out;
    receipt.shards =
        write_cuts(job, spills, cut_shards(keys, range, job.plan->shard_bytes), fields, progress);
    job.world.on_root([&] {
      job.out->write_receipt(range_name(range), receipt);
      spills.remove();
    });
    ranges.push_back(std::move(receipt));
  }
  progress.show();
}

}  // namespace phasor
