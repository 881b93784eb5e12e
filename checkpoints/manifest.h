#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "checkpoints/safetensors.h"
#include "platform/core/error.h"

namespace phasor {

inline constexpr const char* kCheckpointManifest = "manifest.json";
inline constexpr const char* kCheckpointState = "state.json";
inline constexpr const char* kCheckpointFormat = "phasor-checkpoint";
inline constexpr int kCheckpointVersion = 1;

/// A checkpoint's bytes are not those that were written.
class DamagedCheckpoint : public UserError {
 public:
  using UserError::UserError;
};

/// The table of contents of a checkpoint folder.
struct CheckpointManifest {
  int64_t step = 0;
  std::string written_by;
  /// The safetensors files of each group. A tensor stands in one of them.
  std::map<std::string, std::vector<std::string>> groups;
  /// Every file but the manifest, which carries its own checksum.
  std::map<std::string, FileDigest> files;
};

void write_checkpoint_manifest(const fs::path& folder, const CheckpointManifest& manifest);

/// Throws DamagedCheckpoint, or a plain UserError for a newer version of the format.
CheckpointManifest read_checkpoint_manifest(const fs::path& folder);

/// Throws DamagedCheckpoint unless the file has this size and checksum.
void verify_digest(const fs::path& path, const FileDigest& expected);

/// Whether `name` names a file directly inside a folder.
bool is_plain_file_name(const std::string& name);

}  // namespace phasor
