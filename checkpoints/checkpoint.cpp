#include "checkpoints/checkpoint.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "checkpoints/manifest.h"
#include "checkpoints/new_folder.h"
#include "checkpoints/store.h"
#include "platform/core/checksum.h"
#include "platform/core/output_file.h"
#include "platform/core/version.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxTextBytes = uint64_t{256} << 20;

void write_contents(const fs::path& folder, const Checkpoint& checkpoint) {
  CheckpointManifest manifest{.step = checkpoint.step,
                              .written_by = fmt::format("phasor {} ({})", version(), commit())};
  const auto claim = [&](const std::string& name) {
    if (!is_plain_file_name(name) || name == kCheckpointManifest || manifest.files.contains(name)) {
      throw std::invalid_argument(fmt::format("a checkpoint cannot hold a file named {}", name));
    }
    return folder / name;
  };
  const auto write_text = [&](const std::string& name, std::string_view text) {
    OutputFile(claim(name), OutputFile::Mode::Replace).write(text);
    manifest.files[name] = {.bytes = text.size(), .checksum = checksum_of(text)};
  };
  Json state{{"state", checkpoint.state}};
  if (checkpoint.score && std::isfinite(*checkpoint.score)) state["score"] = *checkpoint.score;
  write_text(kCheckpointState, dump_json(state, 2) + "\n");
  for (const auto& [name, text] : checkpoint.files) write_text(name, text);
  for (const auto& [group, tensors] : checkpoint.groups) {
    const std::string name = group + ".safetensors";
    const FileDigest digest = write_safetensors(claim(name), tensors);
    manifest.files[name] = digest;
    manifest.groups[group] = {name};
  }
  write_checkpoint_manifest(folder, manifest);
}

std::string read_text(const fs::path& folder, const CheckpointManifest& manifest,
                      const std::string& name) {
  verify_digest(folder / name, manifest.files.at(name));
  return read_file(folder / name, kMaxTextBytes);
}

Checkpoint read_state(const fs::path& folder, const CheckpointManifest& manifest) {
  const Json json = parse_json(read_text(folder, manifest, kCheckpointState),
                               (folder / kCheckpointState).string());
  Checkpoint checkpoint{.step = manifest.step};
  if (json.contains("state")) checkpoint.state = json["state"];
  if (json.contains("score") && json["score"].is_number()) {
    checkpoint.score = json["score"].get<double>();
  }
  return checkpoint;
}

NamedTensors read_group(const fs::path& folder, const CheckpointManifest& manifest,
                        const std::string& group) {
  if (!manifest.groups.contains(group)) {
    fail("{}: expected the tensors of {}, but this checkpoint holds only: {}", folder, group,
         fmt::join(checkpoint_groups(folder), ", "));
  }
  NamedTensors tensors;
  for (const std::string& name : manifest.groups.at(group)) {
    verify_digest(folder / name, manifest.files.at(name));
    NamedTensors part = read_safetensors(folder / name);
    tensors.merge(part);
    if (!part.empty()) fail("{}: {} is in another file too", folder / name, part.begin()->first);
  }
  return tensors;
}

}  // namespace

void write_checkpoint(const fs::path& folder, const Checkpoint& checkpoint) {
  NewFolder target(folder);
  write_contents(target.aside(), checkpoint);
  target.commit();
}

Checkpoint read_checkpoint(const fs::path& folder, const std::vector<std::string>& groups) {
  const CheckpointManifest manifest = read_checkpoint_manifest(folder);
  Checkpoint checkpoint = read_state(folder, manifest);
  std::set<std::string> not_text{kCheckpointState};
  for (const auto& [group, names] : manifest.groups) not_text.insert(names.begin(), names.end());
  for (const auto& [name, digest] : manifest.files) {
    if (!not_text.contains(name)) checkpoint.files[name] = read_text(folder, manifest, name);
  }
  for (const auto& group : groups) checkpoint.groups[group] = read_group(folder, manifest, group);
  return checkpoint;
}

std::vector<std::string> checkpoint_groups(const fs::path& folder) {
  const CheckpointManifest manifest = read_checkpoint_manifest(folder);
  std::vector<std::string> names;
  names.reserve(manifest.groups.size());
  for (const auto& [group, files] : manifest.groups) names.push_back(group);
  return names;
}

std::optional<double> checkpoint_score(const fs::path& folder) {
  return read_state(folder, read_checkpoint_manifest(folder)).score;
}

void verify_checkpoint(const fs::path& folder) {
  const CheckpointManifest manifest = read_checkpoint_manifest(folder);
  for (const auto& [name, digest] : manifest.files) verify_digest(folder / name, digest);
}

bool is_checkpoint(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path / kCheckpointManifest, unreadable)) return false;
  try {
    const Json manifest = read_json(path / kCheckpointManifest);
    if (manifest.contains("format") && manifest["format"] == kCheckpointFormat) return true;
  } catch (const UserError&) {
    return fs::exists(path / kCheckpointState, unreadable);
  }
  return false;
}

fs::path find_checkpoint(const fs::path& path) {
  if (is_checkpoint(path)) return path;
  for (const fs::path& folder : {path / "checkpoints", path}) {
    if (auto latest = CheckpointStore(folder, {}).latest()) return *latest;
  }
  std::error_code unreadable;
  if (!fs::exists(path, unreadable)) fail("{}: no such run or checkpoint", path);
  if (fs::exists(path / "config.json", unreadable)) {
    fail("{}: this looks like a Hugging Face model; convert it with `phasor import` first", path);
  }
  fail("{}: expected a checkpoint, or a run with one under checkpoints/; found none", path);
}

}  // namespace phasor
