#include "checkpoints/manifest.h"

#include <c10/util/accumulate.h>

#include <algorithm>

#include "platform/core/checksum.h"
#include "platform/core/input_file.h"

namespace phasor {
namespace {

// A manifest holds only strings and integers, so every JSON library prints this text alike.
std::string own_checksum(Json manifest) {
  manifest.erase("xxh3");
  return checksum_of(dump_json(manifest));
}

void check_tensor(const std::string& name, const StoredTensor& tensor,
                  const CheckpointManifest& manifest, const fs::path& path) {
  int64_t next = 0;
  for (const StoredPiece& piece : tensor.pieces) {
    const auto file = manifest.files.find(piece.file);
    if (file == manifest.files.end() ||
        file->second.blocks.size() / FileDigest::kDigits <
            (file->second.bytes + FileDigest::kBlockBytes - 1) / FileDigest::kBlockBytes) {
      damaged("{}: has no checksums for {}", path, piece.file);
    }
    next = piece.first == next && piece.count >= 0 ? next + piece.count : -1;
  }
  if (next != c10::multiply_integers(tensor.shape)) {
    damaged("{}: the pieces of {} do not fill its shape", path, name);
  }
}

CheckpointManifest checked(CheckpointManifest manifest, const fs::path& path) {
  for (const auto& [name, digest] : manifest.files) {
    if (!is_plain_file_name(name)) damaged("{}: {} is outside the folder", path, name);
  }
  if (!manifest.files.contains(kCheckpointState)) {
    damaged("{}: has no checksum for {}", path, kCheckpointState);
  }
  for (const auto& [group, tensors] : manifest.groups) {
    for (const auto& [name, tensor] : tensors) check_tensor(name, tensor, manifest, path);
  }
  return manifest;
}

}  // namespace

void CheckpointManifest::append(const CheckpointManifest& other) {
  files.insert(other.files.begin(), other.files.end());
  for (const auto& [group, tensors] : other.groups) {
    for (const auto& [name, tensor] : tensors) {
      const auto [known, is_new] = groups[group].emplace(name, tensor);
      if (!is_new) std::ranges::copy(tensor.pieces, std::back_inserter(known->second.pieces));
    }
  }
}

void to_json(Json& json, const CheckpointManifest& manifest) {
  json = {{"step", manifest.step},
          {"written_by", manifest.written_by},
          {"groups", manifest.groups},
          {"files", Json::object()}};
  for (const auto& [name, digest] : manifest.files) {
    json["files"][name] = {{"bytes", digest.bytes}, {"xxh3", digest.checksum}};
    if (!digest.blocks.empty()) json["files"][name]["blocks"] = digest.blocks;
  }
}

void from_json(const Json& json, CheckpointManifest& manifest) {
  json.at("step").get_to(manifest.step);
  json.at("written_by").get_to(manifest.written_by);
  json.at("groups").get_to(manifest.groups);
  for (const auto& file : json.at("files").items()) {
    manifest.files[file.key()] = {.bytes = file.value().at("bytes").get<uint64_t>(),
                                  .checksum = file.value().at("xxh3").get<std::string>(),
                                  .blocks = file.value().value("blocks", "")};
  }
}

void write_checkpoint_manifest(const fs::path& folder, const CheckpointManifest& manifest) {
  Json json = checked(manifest, folder / kCheckpointManifest);
  json["format"] = kCheckpointFormat;
  json["version"] = kCheckpointVersion;
  json["xxh3"] = own_checksum(json);
  write_json(folder / kCheckpointManifest, json);
}

CheckpointManifest read_checkpoint_manifest(const fs::path& folder) {
  const fs::path path = folder / kCheckpointManifest;
  // A file that this user may not read is not damaged.
  if (size_of_file(path)) const InputFile readable(path);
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
    return checked(json.get<CheckpointManifest>(), path);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    damaged("{}: not the manifest of a checkpoint: {}", path, reason.substr(reason.find("] ") + 2));
  }
}

std::string checkpoint_checksum(const fs::path& folder) {
  return read_json(folder / kCheckpointManifest).value("xxh3", "");
}

void verify_size(const fs::path& path, const FileDigest& expected) {
  const std::optional<int64_t> bytes = size_of_file(path);
  if (!bytes) damaged("{}: the manifest lists this file: No such file or directory", path);
  if (std::cmp_not_equal(*bytes, expected.bytes)) {
    damaged("{}: damaged: expected {} bytes, found {}", path, expected.bytes, *bytes);
  }
}

void verify_digest(const fs::path& path, const FileDigest& expected) {
  verify_size(path, expected);
  const std::string checksum = checksum_of_file(path);
  if (checksum != expected.checksum) {
    damaged("{}: damaged: expected checksum {}, found {}", path, expected.checksum, checksum);
  }
}

}  // namespace phasor
