#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/shards/manifest.h"
#include "datasets/shards/shard.h"
#include "platform/core/files.h"
#include "platform/core/json.h"

namespace phasor {

/// One field of one split, read across its shards. Valid while its data set lives. Thread-safe.
class FieldReader {
 public:
  FieldReader(Field field, const std::vector<ShardEntry>& entries,
              const std::deque<ShardReader>& shards);

  ValueType type() const { return field_.type; }
  int64_t record_count() const { return first_records_.back(); }
  int64_t value_count() const { return first_values_.back(); }
  /// The bytes of one record's values.
  std::string record(int64_t index) const;
  /// Where a record starts and ends among the `values`.
  std::pair<int64_t, int64_t> values_of(int64_t index) const;
  /// The bytes of `count` values, taking all records as one stream.
  std::string values(int64_t first, int64_t count) const;

 private:
  Field field_;
  const std::deque<ShardReader>* shards_;
  std::vector<int64_t> first_records_{0};
  std::vector<int64_t> first_values_{0};
};

/// A prepared folder of any kind. Its memory grows with the number of shards, not of records.
class Dataset {
 public:
  /// Checks the manifest, and that every shard is there and has its size.
  explicit Dataset(fs::path folder);

  const fs::path& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }
  FieldReader field(std::string_view split, std::string_view name) const;
  /// The content of a file that travels with the shards, checked against its checksum.
  std::string attachment(const std::string& name) const;
  /// Checks every byte of every file.
  void verify() const;

 private:
  fs::path folder_;
  Manifest manifest_;
  OpenFiles files_;
  std::map<std::string, std::deque<ShardReader>, std::less<>> shards_;
};

/// Whether `path` is a folder that `phasor prepare` wrote or began to write.
bool is_dataset(const fs::path& path);

/// What a data set holds: `kind`, `fingerprint`, `properties`, `fields`, and under `splits` the
/// counts of records, values, shards and bytes. A missing or truncated shard is a UserError, and
/// with `verify` so is any changed byte.
Json describe_dataset(const fs::path& folder, bool verify);

}  // namespace phasor
