#include "datasets/image/classification/shuffle_sort.h"

#include <algorithm>
#include <deque>

#include "datasets/image/classification/image_dataset.h"
#include "datasets/io/bytes.h"
#include "datasets/prepare/ranks.h"
#include "datasets/prepare/source_splits.h"

namespace phasor {
namespace {

/// Each holds a shard in memory.
constexpr int kMostShardsAtOnce = 4;

ResumableParts range_parts(const ImageJob& job) {
  std::vector<PartPlan> plans(job.plan->ranges);
  for (size_t i = 0; i < plans.size(); ++i)
    plans[i] = {fmt::format("range-{:02}", i), job.plan->stamp};
  return {*job.out, std::move(plans), job.world};
}

/// The spills of one range.
class RangeSpills {
 public:
  RangeSpills(const ImageJob& job, const std::vector<PartResult>& parts, int64_t range)
      : job_(&job) {
    for (const PartResult& part : parts)
      std::ranges::move(spills_of(part, range), std::back_inserter(entries_));
    job.world.together([&] {
      for (const ShardEntry& spill : entries_)
        readers_.emplace_back(job.out->work_folder(), spill, spill_fields(), files_);
    });
  }

  /// Collective.
  std::vector<SpillKey> sorted_keys() const {
    const Communicator& world = job_->world;
    const Field& field = spill_fields()[1];
    std::vector<SpillKey> keys;
    world.together([&] {
      for (int64_t i = world.rank(); i < std::ssize(readers_); i += world.size()) {
        const std::string bytes = readers_[i].values(field, 0, entries_[i].values.at(field.name));
        for (const SpillKey& key : numbers_in<SpillKey>(bytes)) keys.emplace_back(key).spill = i;
      }
    });
    const std::vector<std::string> shares = world.all_gather(std::string(bytes_of(keys)));
    keys.clear();
    for (const std::string& share : shares)
      std::ranges::copy(numbers_in<SpillKey>(share), std::back_inserter(keys));
    std::ranges::sort(keys);
    return keys;
  }

  std::string image(const SpillKey& key) const {
    return readers_[key.spill].values(spill_fields()[0], key.offset, key.bytes);
  }

  void remove() const {
    for (const ShardEntry& spill : entries_) fs::remove(job_->out->work_folder() / spill.file);
  }

 private:
  const ImageJob* job_;
  OpenFiles files_;
  std::vector<ShardEntry> entries_;
  std::deque<ShardReader> readers_;
};

/// Moves the first `wanted` training images to validation, keeping duplicates together. Returns how
/// many.
int64_t move_to_validation(std::vector<SpillKey>& keys, int64_t wanted) {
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
        cuts.push_back({stored_name(split), fmt::format("{:02}-{:05}", range, count++)});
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
  const auto write = [&](int64_t i) {
    ShardWriter shard(fields);
    for (const SpillKey& key : cuts[i].keys) {
      const auto label = static_cast<int32_t>(key.label);
      shard.add({{ImageDataset::kImageField, spills.image(key)},
                 {ImageDataset::kLabelField, bytes_of(std::span(&label, 1))}});
    }
    ShardEntry entry = job.out->write_shard(shard, cuts[i].split, cuts[i].label);
    progress.add(entry.records);
    return entry;
  };
  const std::vector<ShardEntry> entries = map_on_ranks<ShardEntry>(
      std::ssize(cuts), std::min(job.threads, kMostShardsAtOnce), world, write);
  ShardLists shards;
  for (int64_t i = 0; i < std::ssize(cuts); ++i) {
    if (i % world.size() != world.rank()) progress.add(entries.at(i).records);
    shards[cuts[i].split].push_back(entries.at(i));
  }
  return shards;
}

}  // namespace

std::vector<PartResult> finished_ranges(const ImageJob& job) {
  std::vector<PartResult> ranges;
  job.world.on_root([&] {
    const ResumableParts saved = range_parts(job);
    for (int64_t i = 0; i < job.plan->ranges; ++i) {
      // A range depends on how many images the earlier ones moved to validation.
      PartResult range = saved.load(i, [&](const PartResult&) { return i == std::ssize(ranges); });
      if (range.finished) ranges.push_back(std::move(range));
    }
  });
  return Json::parse(job.world.broadcast(dump_json(ranges))).get<std::vector<PartResult>>();
}

void shuffle_images(const ImageJob& job, const std::vector<PartResult>& parts,
                    const std::vector<Field>& fields, int64_t to_val,
                    std::vector<PartResult>& ranges) {
  const PartResult all = sum_of_parts(parts);
  const PartResult done = sum_of_parts(ranges);
  to_val -= done.count("moved");
  Progress progress("shuffling", all.count("train") + all.count("val") + all.count("test"), 1);
  progress.skip(done.count("images"));
  for (int64_t i = std::ssize(ranges); i < job.plan->ranges; ++i) {
    const RangeSpills spills(job, parts, i);
    std::vector<SpillKey> keys = spills.sorted_keys();
    PartResult& range = ranges.emplace_back(PartResult{.index = i, .finished = true});
    range.counts = {{"images", std::ssize(keys)},
                    {"moved", move_to_validation(keys, to_val)},
                    {"copies", count_copies(keys)}};
    to_val -= range.count("moved");
    range.shards =
        write_cuts(job, spills, cut_shards(keys, i, job.plan->shard_bytes), fields, progress);
    job.world.on_root([&] {
      range_parts(job).save(range);
      spills.remove();
    });
  }
  progress.show();
}

}  // namespace phasor
