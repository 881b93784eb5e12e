#include "checkpoints/checkpoint.h"

#include "checkpoints/new_folder.h"
#include "checkpoints/reader.h"
#include "checkpoints/store.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxTextBytes = uint64_t{256} << 20;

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
    checkpoint.score_basis = json.value("score_basis", int64_t{0});
  }
  checkpoint.milestone = json.value("milestone", false);
  return checkpoint;
}

}  // namespace

void write_checkpoint(const fs::path& folder, const Checkpoint& checkpoint) {
  NewFolder target(folder);
  write_checkpoint_files(target.aside(), checkpoint, {});
  target.commit();
}

Checkpoint read_checkpoint(const fs::path& folder, const std::vector<std::string>& groups) {
  CheckpointReader reader(folder);
  const CheckpointManifest& manifest = reader.manifest();
  Checkpoint checkpoint = read_state(folder, manifest);
  for (const auto& [name, digest] : manifest.files) {
    if (name == kCheckpointState || name.ends_with(".safetensors")) continue;
    checkpoint.files[name] = read_text(folder, manifest, name);
  }
  for (const std::string& group : groups) checkpoint.groups[group] = reader.read(group);
  return checkpoint;
}

Checkpoint read_checkpoint_state(const fs::path& folder) {
  return read_state(folder, read_checkpoint_manifest(folder));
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
