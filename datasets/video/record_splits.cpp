#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "datasets/video/write_shards.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/random.h"

namespace phasor {
namespace {

using UsableRecords = std::vector<const ScannedRecord*>;

/// Union-find over hashes; a set's id is its smallest hash.
class HashGroups {
 public:
  uint64_t find(uint64_t hash) {
    uint64_t least = hash;
    while (parents_.contains(least)) least = parents_[least];
    while (hash != least) hash = std::exchange(parents_[hash], least);
    return least;
  }

  void join(uint64_t one, uint64_t other) {
    one = find(one);
    other = find(other);
    if (one != other) parents_[std::max(one, other)] = std::min(one, other);
  }

 private:
  std::unordered_map<uint64_t, uint64_t> parents_;
};

/// A group id for each record; a group must stay in one split. Ids come from content, so they do
/// not depend on paths or order.
std::vector<uint64_t> groups_of(const VideoScan& scan, const UsableRecords& records) {
  HashGroups groups;
  std::unordered_map<std::string_view, uint64_t> first_clips;
  for (const ScannedMedium& medium : scan.media) {
    if (!medium.source.is_video || !medium.problem.empty()) continue;
    groups.join(first_clips.try_emplace(medium.source.path, medium.hash).first->second,
                medium.hash);
  }
  const auto own_hash = [&](const ScannedRecord* record) {
    return record->media.empty() ? record->turns_hash : scan.media[record->media.front()].hash;
  };
  for (const ScannedRecord* record : records) {
    for (const int64_t i : record->media) groups.join(own_hash(record), scan.media[i].hash);
  }
  std::vector<uint64_t> names;
  names.reserve(records.size());
  for (const ScannedRecord* record : records) names.push_back(groups.find(own_hash(record)));
  return names;
}

/// Takes groups in a random order until they have `fraction` of the records. One that would leave
/// less than half of training's share is passed over.
std::set<uint64_t> validation_groups(const std::vector<uint64_t>& groups, double fraction,
                                     RandomKey key) {
  std::map<std::pair<uint64_t, uint64_t>, int64_t> sizes;
  for (const uint64_t group : groups) ++sizes[{key.bits(group), group}];
  const auto all = static_cast<double>(groups.size());
  // 0.07 * 100 comes out a little over 7.
  const double wanted = all * fraction * (1 - 1e-14);
  std::set<uint64_t> chosen;
  double held = 0;
  for (const auto& [place, size] : sizes) {
    if (held >= wanted) break;
    if (held + static_cast<double>(size) > all * (1 + fraction) / 2) continue;
    held += static_cast<double>(size);
    chosen.insert(place.second);
  }
  if (chosen.empty() && fraction > 0) {
    log::warn(
        "the validation split is empty: all records show the same media, or there are too few");
  }
  return chosen;
}

/// The split of each record: its set's, unless it moves to validation.
std::vector<std::string_view> splits_of(const VideoScan& scan, const UsableRecords& records,
                                        double fraction, RandomKey key) {
  const std::vector<uint64_t> groups = groups_of(scan, records);
  std::vector<std::string_view> splits;
  std::vector<uint64_t> offered;
  for (size_t i = 0; i < records.size(); ++i) {
    if (splits.emplace_back(scan.sets[records[i]->set].split) == "train")
      offered.push_back(groups[i]);
  }
  std::set<uint64_t> held;
  if (fraction == 1) {
    held.insert(offered.begin(), offered.end());
  } else if (!offered.empty() && std::ranges::count(scan.sets, "val", &MixtureSet::split) == 0) {
    held = validation_groups(offered, fraction, key);
  }
  std::set<uint64_t> trained;
  for (size_t i = 0; i < records.size(); ++i) {
    if (splits[i] == "train" && held.contains(groups[i])) splits[i] = "val";
    if (splits[i] == "train") trained.insert(groups[i]);
  }
  std::map<std::string_view, int64_t> shared;
  for (size_t i = 0; i < records.size(); ++i) {
    if (splits[i] != "train" && trained.contains(groups[i])) ++shared[splits[i]];
  }
  for (const auto& [split, count] : shared)
    log::warn("{} of the records in {} share media or text with training", count, split);
  return splits;
}

std::vector<int64_t> shuffled_by(const std::vector<int64_t>& items, RandomKey key) {
  std::vector<int64_t> result(items.size());
  for (size_t i = 0; i < items.size(); ++i) result[i] = items[key.permute(i, items.size())];
  return result;
}

}  // namespace

RecordSplits split_records(const VideoScan& scan, double val_fraction, uint64_t seed) {
  const RandomKey key(seed);
  const size_t sets = scan.sets.size();
  UsableRecords records;
  std::vector<int64_t> taken(sets);
  for (const ScannedRecord& record : scan.records) {
    ++taken[record.set];
    if (scan.is_usable(record)) records.push_back(&record);
  }
  if (records.empty()) {
    fail("{}: expected a record that can be used, found none", scan.sets.front().files.front());
  }
  const std::vector<std::string_view> splits =
      splits_of(scan, records, val_fraction, key.with("held out"));

  RecordSplits record_splits;
  record_splits.records["val"] = {};
  std::vector<std::vector<int64_t>> trained(sets);
  std::map<std::string_view, std::vector<int64_t>> distinct;  // by split, then by set
  for (const char* split : {"train", "val", "test"}) distinct[split].resize(sets);
  for (size_t i = 0; i < records.size(); ++i) {
    const uint32_t set = records[i]->set;
    (splits[i] == "train" ? trained[set] : record_splits.records[std::string(splits[i])])
        .push_back(static_cast<int64_t>(i));
    ++distinct[splits[i]][set];
  }

  std::vector<int64_t>& train = record_splits.records["train"];
  const std::vector<int64_t> counts = weighted_counts(scan.sets, distinct["train"]);
  for (size_t set = 0; set < sets; ++set) {
    const std::string& name = scan.sets[set].name;
    const std::vector<int64_t> order = shuffled_by(trained[set], key.with("repeats").with(name));
    for (int64_t i = 0; i < counts[set]; ++i) train.push_back(order[i % order.size()]);
    const auto& subset = scan.sets[set].subset;
    const int64_t usable = distinct["train"][set] + distinct["val"][set] + distinct["test"][set];
    record_splits.sources.push_back({{"name", name},
                                     {"records", subset ? subset->of : taken[set]},
                                     {"taken", taken[set]},
                                     {"skipped", taken[set] - usable},
                                     {"val", distinct["val"][set]},
                                     {"train", counts[set]}});
    if (record_splits.records.contains("test"))
      record_splits.sources.back()["test"] = distinct["test"][set];
  }
  // So that the names of the sets, which chose the repeats, do not choose the order too.
  std::ranges::sort(train);
  for (auto& [split, numbers] : record_splits.records)
    numbers = shuffled_by(numbers, key.with("stored order").with(split));
  return record_splits;
}

}  // namespace phasor
