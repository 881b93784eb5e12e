#include "datasets/shards/dataset.h"

#include <algorithm>

#include "datasets/io/threads.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxAttachmentBytes = uint64_t{256} << 20;

/// The shard that holds item `index`, given each shard's first item and then the total.
size_t shard_of(const std::vector<int64_t>& firsts, int64_t index) {
  if (index < 0 || index >= firsts.back()) {
    throw std::out_of_range(fmt::format("item {} of a split of {}", index, firsts.back()));
  }
  return std::ranges::upper_bound(firsts, index) - firsts.begin() - 1;
}

}  // namespace

FieldReader::FieldReader(Field field, const std::vector<ShardEntry>& entries,
                         const std::deque<ShardReader>& shards)
    : field_(std::move(field)), shards_(&shards) {
  for (const ShardEntry& entry : entries) {
    first_records_.push_back(first_records_.back() + entry.records);
    first_values_.push_back(first_values_.back() + entry.values.at(field_.name));
  }
}

std::string FieldReader::record(int64_t index) const {
  const size_t shard = shard_of(first_records_, index);
  return (*shards_)[shard].record(field_, index - first_records_[shard]);
}

std::pair<int64_t, int64_t> FieldReader::values_of(int64_t index) const {
  const size_t shard = shard_of(first_records_, index);
  const auto [begin, end] = (*shards_)[shard].values_of(field_, index - first_records_[shard]);
  return {first_values_[shard] + begin, first_values_[shard] + end};
}

std::string FieldReader::values(int64_t first, int64_t count) const {
  std::string bytes;
  for (const int64_t end = first + count; first < end;) {
    const size_t shard = shard_of(first_values_, first);
    const int64_t stop = std::min(end, first_values_[shard + 1]);
    bytes += (*shards_)[shard].values(field_, first - first_values_[shard], stop - first);
    first = stop;
  }
  return bytes;
}

Dataset::Dataset(fs::path folder) : folder_(std::move(folder)), manifest_(read_manifest(folder_)) {
  for (const auto& [split, entries] : manifest_.splits) {
    std::deque<ShardReader>& shards = shards_[split];
    for (const ShardEntry& entry : entries) {
      shards.emplace_back(folder_, entry, manifest_.fields, files_);
    }
  }
}

FieldReader Dataset::field(std::string_view split, std::string_view name) const {
  const auto shards = shards_.find(split);
  if (shards == shards_.end()) fail("{}: this data set has no split \"{}\"", folder_, split);
  const auto field = std::ranges::find(manifest_.fields, name, &Field::name);
  if (field == manifest_.fields.end()) fail("{}: its records have no field \"{}\"", folder_, name);
  return {*field, manifest_.splits.at(shards->first), shards->second};
}

std::string Dataset::attachment(const std::string& name) const {
  std::string content = read_file(folder_ / name, kMaxAttachmentBytes);
  const std::string& expected = manifest_.attachments.at(name);
  if (checksum_of(content) != expected) {
    fail("{}: damaged or replaced: expected the checksum {}, found {}", folder_ / name, expected,
         checksum_of(content));
  }
  return content;
}

void Dataset::verify() const {
  for (const auto& [name, checksum] : manifest_.attachments) attachment(name);
  for (const auto& split : shards_) {
    const std::deque<ShardReader>& shards = split.second;
    for_each_index(std::ssize(shards), usable_cores(), [&](int64_t i) { shards[i].verify(); });
  }
}

bool is_dataset(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::exists(path / kManifestFile, unreadable)) {
    return fs::is_directory(path / kWorkFolder, unreadable);
  }
  const Json manifest = read_json(path / kManifestFile);
  return manifest.contains("format") && manifest["format"] == kDatasetFormat;
}

Json describe_dataset(const fs::path& folder, bool verify) {
  const Dataset dataset(folder);
  if (verify) dataset.verify();
  const Manifest& manifest = dataset.manifest();
  Json description{{"kind", manifest.kind},
                   {"fingerprint", manifest.fingerprint()},
                   {"properties", manifest.properties},
                   {"fields", manifest.field_types()},
                   {"verified", verify}};
  for (const auto& [name, shards] : manifest.splits) {
    description["splits"][name] = manifest.totals(name);
  }
  return description;
}

}  // namespace phasor
