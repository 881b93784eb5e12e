#include <c10/util/accumulate.h>

#include <cmath>

#include "checkpoints/checkpoint.h"
#include "checkpoints/formats/safetensors.h"
#include "checkpoints/manifest.h"
#include "platform/core/installation.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr const char* kFrozenGroup = "frozen";

fs::path claim(const fs::path& folder, const CheckpointManifest& manifest,
               const std::string& name) {
  if (!is_plain_file_name(name) || name == kCheckpointManifest || manifest.files.contains(name)) {
    throw std::invalid_argument(fmt::format("a checkpoint cannot hold a file named {}", name));
  }
  return folder / name;
}

/// The checkpoint's whole tensors as pieces, beside those that are pieces already.
Checkpoint in_pieces(Checkpoint checkpoint) {
  for (const auto& [group, tensors] : std::exchange(checkpoint.groups, {})) {
    for (const auto& [name, tensor] : tensors) {
      checkpoint.pieces[group][name] = {0, tensor.flatten()};
      checkpoint.shapes[name] = tensor.sizes().vec();
    }
  }
  return checkpoint;
}

CheckpointManifest write_pieces(const fs::path& folder, const Checkpoint& checkpoint,
                                const std::string& suffix) {
  CheckpointManifest manifest;
  for (const auto& [group, pieces] : checkpoint.pieces) {
    NamedTensors tensors;
    for (const auto& [name, piece] : pieces) {
      const std::vector<int64_t>& shape = checkpoint.shapes.at(name);
      const bool whole = piece.values.numel() == c10::multiply_integers(shape);
      tensors[name] = whole ? piece.values.view(shape) : piece.values;
    }
    const std::string file = group + suffix + ".safetensors";
    const WrittenSafetensors written =
        write_safetensors(claim(folder, manifest, file), tensors, checkpoint.source);
    manifest.files[file] = written.digest;
    for (const auto& [name, piece] : pieces) {
      manifest.groups[group][name] = {
          std::string(safetensors_type_name(piece.values.scalar_type())),
          checkpoint.shapes.at(name),
          {{file, written.offsets.at(name), piece.first, piece.values.numel()}}};
    }
  }
  return manifest;
}

/// Hard-links the frozen file of `earlier` into `folder`. Returns nothing if it is damaged or holds
/// other tensors, or if the file system has no hard links.
std::optional<CheckpointManifest> link_frozen(const fs::path& folder, const Checkpoint& checkpoint,
                                              const fs::path& earlier, const std::string& suffix) {
  const std::string file = fmt::format("{}{}.safetensors", kFrozenGroup, suffix);
  CheckpointManifest linked;
  try {
    CheckpointManifest previous = read_checkpoint_manifest(earlier);
    for (const auto& [name, piece] : checkpoint.frozen) {
      StoredTensor& stored = previous.groups[checkpoint.frozen_groups.front()][name];
      std::erase_if(stored.pieces, [&, &own = piece](const StoredPiece& other) {
        return other.file != file || other.first != own.first || other.count != own.values.numel();
      });
      if (stored.pieces.empty()) return std::nullopt;
      linked.groups[kFrozenGroup][name] = stored;
    }
    verify_digest(earlier / file, linked.files[file] = previous.files.at(file));
  } catch (const DamagedCheckpoint& error) {
    log::warn("{}; the frozen weights are written anew", error.what());
    return std::nullopt;
  }
  std::error_code refused;
  fs::create_hard_link(earlier / file, folder / file, refused);
  return refused ? std::nullopt : std::optional(linked);
}

void add_frozen(const fs::path& folder, const Checkpoint& checkpoint, const fs::path& earlier,
                const std::string& suffix, CheckpointManifest& manifest) {
  auto part = earlier.empty() ? std::nullopt : link_frozen(folder, checkpoint, earlier, suffix);
  if (!part)
    part = write_pieces(
        folder, {.pieces = {{kFrozenGroup, checkpoint.frozen}}, .shapes = checkpoint.shapes},
        suffix);
  const auto& tensors = part->groups.at(kFrozenGroup);
  for (const std::string& group : checkpoint.frozen_groups)
    manifest.groups[group].insert(tensors.begin(), tensors.end());
  manifest.files.merge(part->files);
}

void write_texts(const fs::path& folder, const Checkpoint& checkpoint,
                 CheckpointManifest& manifest) {
  const auto write = [&](const std::string& name, std::string_view text) {
    write_file(claim(folder, manifest, name), text);
    manifest.files[name] = {.bytes = text.size(), .checksum = checksum_of(text)};
  };
  Json state{{"state", checkpoint.state}, {"milestone", checkpoint.milestone}};
  if (checkpoint.score && std::isfinite(*checkpoint.score)) {
    state["score"] = *checkpoint.score;
    state["score_basis"] = checkpoint.score_basis;
  }
  write(kCheckpointState, dump_json(state, 2) + "\n");
  for (const auto& [name, text] : checkpoint.files) write(name, text);
}

}  // namespace

void write_checkpoint_files(const fs::path& folder, const Checkpoint& checkpoint,
                            const Communicator& ranks, const fs::path& earlier) {
  const std::string suffix =
      ranks.size() == 1 ? "" : fmt::format("-{:05}-of-{:05}", ranks.rank(), ranks.size());
  Json own;
  ranks.together([&] {
    CheckpointManifest written = write_pieces(folder, in_pieces(checkpoint), suffix);
    if (!checkpoint.frozen.empty())
      add_frozen(folder, checkpoint, earlier, checkpoint.frozen_is_sharded ? suffix : "", written);
    own = written;
  });
  const std::vector<std::string> parts = ranks.all_gather(dump_json(own));
  ranks.on_root([&] {
    CheckpointManifest manifest{.step = checkpoint.step,
                                .written_by = fmt::format("phasor {} ({})", version(), commit())};
    for (const std::string& part : parts)
      manifest.append(Json::parse(part).get<CheckpointManifest>());
    for (const auto& [name, digest] : manifest.files) verify_size(folder / name, digest);
    write_texts(folder, checkpoint, manifest);
    write_checkpoint_manifest(folder, manifest);
  });
}

}  // namespace phasor
