#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "checkpoints/formats/digest.h"
#include "platform/core/error.h"
#include "platform/core/json.h"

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

template <class... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> format, Args&&... args) {
  throw DamagedCheckpoint(fmt::format(format, std::forward<Args>(args)...));
}

/// Where a range of a flattened tensor's elements is stored.
struct StoredPiece {
  std::string file;
  uint64_t offset = 0;  ///< In bytes, from the start of the file.
  int64_t first = 0;
  int64_t count = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredPiece, file, offset, first, count)

struct StoredTensor {
  std::string dtype;  ///< As safetensors names it.
  std::vector<int64_t> shape;
  std::vector<StoredPiece> pieces;  ///< In order. Together they hold each element once.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredTensor, dtype, shape, pieces)

/// The table of contents of a checkpoint folder, or of the files that one rank wrote.
struct CheckpointManifest {
  int64_t step = 0;
  std::string written_by;
  /// By group, then by name.
  std::map<std::string, std::map<std::string, StoredTensor>> groups;
  /// Every file but the manifest, which carries its own checksum.
  std::map<std::string, FileDigest> files;

  /// Adds the files of the next rank.
  void append(const CheckpointManifest& other);
};

void to_json(Json& json, const CheckpointManifest& manifest);
void from_json(const Json& json, CheckpointManifest& manifest);

void write_checkpoint_manifest(const fs::path& folder, const CheckpointManifest& manifest);

/// Throws DamagedCheckpoint, or a plain UserError for a newer version of the format.
CheckpointManifest read_checkpoint_manifest(const fs::path& folder);

/// Of the manifest, and so of the whole checkpoint.
std::string checkpoint_checksum(const fs::path& folder);

/// These throw DamagedCheckpoint unless the file has this size, and this checksum too.
void verify_size(const fs::path& path, const FileDigest& expected);
void verify_digest(const fs::path& path, const FileDigest& expected);

}  // namespace phasor
