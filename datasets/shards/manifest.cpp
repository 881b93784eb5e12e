#include "datasets/shards/manifest.h"

#include <algorithm>
#include <cstdlib>

#include "datasets/shards/digest.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int kVersion = 1;

void check_file_name(const std::string& name, const fs::path& path) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
    fail("{}: expected the name of a file in the same folder, found \"{}\"", path, name);
  }
}

void check_entry(const ShardEntry& shard, const std::vector<Field>& fields, const fs::path& path) {
  check_file_name(shard.file, path);
  const auto fits = [&](int64_t count) { return count >= 0 && count <= shard.bytes; };
  const bool counted = std::ranges::all_of(fields, [&](const Field& field) {
    return shard.values.contains(field.name) && fits(shard.values.at(field.name));
  });
  if (!counted || !fits(shard.records)) {
    fail("{}: damaged: the counts of {} do not fit its {} bytes", path, shard.file, shard.bytes);
  }
}

Manifest parse_manifest(const Json& json, const fs::path& path) {
  Manifest manifest;
  json.at("kind").get_to(manifest.kind);
  for (const auto& [name, type_json] : json.at("fields").items()) {
    const std::optional<ValueType> type = type_named(type_json.get<std::string>());
    if (!type) fail("{}: field {} has the unknown type {}", path, name, type_json.dump());
    manifest.fields.push_back({name, *type});
  }
  manifest.properties = json.at("properties");
  manifest.preparation = json.at("preparation");
  json.at("attachments").get_to(manifest.attachments);
  for (const auto& [name, checksum] : manifest.attachments) check_file_name(name, path);
  for (const auto& [name, split] : json.at("splits").items()) {
    split.at("shards").get_to(manifest.splits[name]);
    for (const ShardEntry& shard : manifest.splits[name]) check_entry(shard, manifest.fields, path);
  }
  if (json.at("fingerprint") != manifest.fingerprint()) {
    fail("{}: damaged or edited: it gives the fingerprint {}, but its entries have {}", path,
         json.at("fingerprint").dump(), manifest.fingerprint());
  }
  return manifest;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> Manifest::checksums() const {
  std::vector<std::pair<std::string, std::string>> files(attachments.begin(), attachments.end());
  for (const auto& [split, shards] : splits) {
    for (const ShardEntry& shard : shards) files.emplace_back(shard.file, shard.checksum);
  }
  return files;
}

Json Manifest::field_types() const {
  Json types = Json::object();
  for (const Field& field : fields) types[field.name] = type_name(field.type);
  return types;
}

Json Manifest::totals(const std::string& split) const {
  const std::vector<ShardEntry>& shards = splits.at(split);
  int64_t records = 0;
  int64_t bytes = 0;
  std::map<std::string, int64_t> values;
  for (const Field& field : fields) values[field.name] = 0;
  for (const ShardEntry& shard : shards) {
    records += shard.records;
    bytes += shard.bytes;
    for (auto& [name, count] : values) count += shard.values.at(name);
  }
  return {{"records", records}, {"values", values}, {"shards", shards.size()}, {"bytes", bytes}};
}

std::string Manifest::fingerprint() const {
  Json content = Json::array({kind, field_types(), properties});
  for (const auto& [name, shards] : splits) {
    Digest digest;
    for (const ShardEntry& shard : shards) {
      digest.append(Digest(std::strtoull(shard.digest.c_str(), nullptr, 16)), shard.records);
    }
    const Json counts = totals(name);
    content.push_back(Json::array({name, counts["records"], counts["values"], digest.value()}));
  }
  return checksum_of(dump_json(content));
}

Manifest read_manifest(const fs::path& folder) {
  const fs::path path = folder / kManifestFile;
  std::error_code unreadable;
  if (!fs::exists(path, unreadable) && !unreadable) {
    if (fs::exists(folder / kWorkFolder)) {
      fail("{}: its preparation has not finished; run the same `phasor prepare` again", folder);
    }
    fail("{}: expected a folder written by `phasor prepare`, found {}", folder,
         fs::exists(folder) ? "no manifest.json there" : "nothing");
  }
  const Json json = read_json(path);
  check_format(json, kDatasetFormat, kVersion, path);
  try {
    return parse_manifest(json, path);
  } catch (const Json::exception& error) {
    fail("{}: damaged: {}", path, error.what());
  }
}

void write_manifest(const fs::path& folder, const Manifest& manifest) {
  Json json{{"format", kDatasetFormat},
            {"version", kVersion},
            {"kind", manifest.kind},
            {"fingerprint", manifest.fingerprint()},
            {"fields", manifest.field_types()},
            {"properties", manifest.properties},
            {"attachments", manifest.attachments},
            {"preparation", manifest.preparation}};
  for (const auto& [name, shards] : manifest.splits) {
    json["splits"][name] = manifest.totals(name);
    json["splits"][name]["shards"] = shards;
  }
  write_json(folder / kManifestFile, json);
}

}  // namespace phasor
