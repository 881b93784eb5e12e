#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/io/open_files.h"
#include "datasets/shards/digest.h"
#include "datasets/shards/hdf5.h"
#include "datasets/shards/manifest.h"

/// A shard is an HDF5 file with one group per field. Record i holds
/// `values[offsets[i] : offsets[i + 1]]`. Beside each of those two arrays, `NAME_checksums` has
/// the XXH3 of every 4096 bytes, so that a read can check just what it touches.
namespace phasor {

/// The bytes of each field's values, by field name.
using Record = std::map<std::string_view, std::string_view>;

/// Collects records in memory and writes them as one shard.
class ShardWriter {
 public:
  explicit ShardWriter(const std::vector<Field>& fields);

  /// `record` has every field.
  void add(const Record& record);
  int64_t records() const { return records_; }
  /// As in `ShardEntry`.
  std::string digest() const;
  /// The memory that the records take.
  int64_t bytes() const { return bytes_; }
  /// Writes to `scratch`, syncs, and renames to `path`.
  ShardEntry write(const fs::path& scratch, const fs::path& path) const;

 private:
  struct Column {
    ValueType type;
    std::string values;
    std::vector<int64_t> offsets{0};
  };
  std::map<std::string, Column> columns_;
  int64_t records_ = 0;
  int64_t bytes_ = 0;
  Digest digest_;
};

/// Reads one shard, from several threads at once. Only the first read uses HDF5, to learn where
/// the arrays lie. Bytes that fail their checksum, or are another shard's, are a UserError.
class ShardReader {
 public:
  /// Checks that the file is there and has its size. The last three arguments outlive the reader.
  ShardReader(const fs::path& folder, const ShardEntry& entry, const std::vector<Field>& fields,
              OpenFiles& files);

  /// The bytes of `count` values, counted across records.
  std::string values(const Field& field, int64_t first, int64_t count) const;
  /// Where a record starts and ends among those.
  std::pair<int64_t, int64_t> values_of(const Field& field, int64_t index) const;
  std::string record(const Field& field, int64_t index) const;
  /// Reads the whole file and compares its checksum.
  void verify() const;

 private:
  hdf5::Contents locate(const std::vector<std::string>& arrays) const;
  const hdf5::Contents& contents() const;
  void require_same_shard(const InputFile& file) const;
  std::string read(const std::string& array, int64_t offset, int64_t bytes) const;

  fs::path path_;
  const ShardEntry* entry_;
  const std::vector<Field>* fields_;
  OpenFiles* files_;
  mutable std::mutex mutex_;
  mutable hdf5::Contents contents_;
  mutable std::atomic<uint64_t> checked_stamp_ = 0;
};

}  // namespace phasor
