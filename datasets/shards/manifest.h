#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/shards/field.h"
#include "platform/core/json.h"

namespace phasor {

inline constexpr std::string_view kDatasetFormat = "phasor-dataset";
inline constexpr std::string_view kManifestFile = "manifest.json";
/// Holds the state of a preparation that has not finished.
inline constexpr std::string_view kWorkFolder = "preparing";

struct ShardEntry {
  std::string file;
  int64_t bytes = 0;
  std::string checksum;  ///< Of the file.
  std::string digest;    ///< Of the records: a `Digest`, in hex.
  int64_t records = 0;
  std::map<std::string, int64_t> values;  ///< By field.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardEntry, file, bytes, checksum, digest, records, values)

/// By split, in order.
using ShardLists = std::map<std::string, std::vector<ShardEntry>>;

/// What manifest.json says about a data set.
struct Manifest {
  std::string kind;  ///< Such as "text".
  std::vector<Field> fields;
  /// What gives the values their meaning, such as the size of the vocabulary.
  Json properties = Json::object();
  /// The checksums of other files in the folder, by name.
  std::map<std::string, std::string> attachments;
  ShardLists splits{{"train", {}}, {"val", {}}};
  /// The settings and sources that the data was made from.
  Json preparation = Json::object();

  /// Covers the kind, fields, properties and each split's records in order, and nothing else.
  std::string fingerprint() const;
  /// The name and checksum of every attachment and shard.
  std::vector<std::pair<std::string, std::string>> checksums() const;
  /// Field names to type names.
  Json field_types() const;
  /// A split's numbers of `records`, `values` by field, `shards` and `bytes`.
  Json totals(const std::string& split) const;
};

Manifest read_manifest(const fs::path& folder);
void write_manifest(const fs::path& folder, const Manifest& manifest);

}  // namespace phasor
