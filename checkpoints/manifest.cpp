#include "checkpoints/manifest.h"

#include "platform/core/checksum.h"
#include "platform/core/json.h"

namespace phasor {
namespace {

template <class... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> format, Args&&... args) {
  throw DamagedCheckpoint(fmt::format(format, std::forward<Args>(args)...));
}

// A manifest holds only strings and integers, so every JSON library prints this text alike.
std::string own_checksum(Json manifest) {
  manifest.erase("xxh3");
  return checksum_of(dump_json(manifest));
}

CheckpointManifest from_json(const Json& json, const fs::path& path) {
  CheckpointManifest manifest;
  json.at("step").get_to(manifest.step);
  json.at("written_by").get_to(manifest.written_by);
  json.at("groups").get_to(manifest.groups);
  for (const auto& file : json.at("files").items()) {
    if (!is_plain_file_name(file.key())) damaged("{}: {} is outside the folder", path, file.key());
    manifest.files[file.key()] = {.bytes = file.value().at("bytes").get<uint64_t>(),
                                  .checksum = file.value().at("xxh3").get<std::string>()};
  }
  const auto require = [&](const std::string& name) {
    if (!manifest.files.contains(name)) damaged("{}: has no checksum for {}", path, name);
  };
  require(kCheckpointState);
  for (const auto& [group, names] : manifest.groups) {
    for (const std::string& name : names) require(name);
  }
  return manifest;
}

}  // namespace

bool is_plain_file_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos;
}

void write_checkpoint_manifest(const fs::path& folder, const CheckpointManifest& manifest) {
  Json json{{"format", kCheckpointFormat},
            {"version", kCheckpointVersion},
            {"step", manifest.step},
            {"written_by", manifest.written_by},
            {"groups", manifest.groups}};
  for (const auto& [name, digest] : manifest.files) {
    json["files"][name] = {{"bytes", digest.bytes}, {"xxh3", digest.checksum}};
  }
  json["xxh3"] = own_checksum(json);
  write_json(folder / kCheckpointManifest, json);
}

CheckpointManifest read_checkpoint_manifest(const fs::path& folder) {
  const fs::path path = folder / kCheckpointManifest;
  Json json;
  try {
    json = read_json(path);
  } catch (const UserError& error) {
    damaged("{}", error.what());
  }
  try {
    // The version comes first: a later one may sum the manifest in another way.
    if (json.at("format") == kCheckpointFormat && json.at("version").is_number_integer() &&
        json.at("version") > kCheckpointVersion) {
      check_format(json, kCheckpointFormat, kCheckpointVersion, path);
    }
    if (json.at("xxh3") != own_checksum(json)) {
      damaged("{}: damaged or edited: expected checksum {}, found {}", path,
              json.at("xxh3").get<std::string>(), own_checksum(json));
    }
    check_format(json, kCheckpointFormat, kCheckpointVersion, path);
    return from_json(json, path);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    damaged("{}: not the manifest of a checkpoint: {}", path, reason.substr(reason.find("] ") + 2));
  }
}

void verify_digest(const fs::path& path, const FileDigest& expected) {
  std::error_code error;
  const uint64_t bytes = fs::file_size(path, error);
  if (error) damaged("{}: the manifest lists this file: {}", path, error.message());
  if (bytes != expected.bytes) {
    damaged("{}: damaged: expected {} bytes, found {}", path, expected.bytes, bytes);
  }
  const std::string checksum = checksum_of_file(path);
  if (checksum != expected.checksum) {
    damaged("{}: damaged: expected checksum {}, found {}", path, expected.checksum, checksum);
  }
}

}  // namespace phasor
