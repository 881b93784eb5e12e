#pragma once

#include <memory>

#include "checkpoints/manifest.h"
#include "platform/core/input_file.h"
#include "platform/core/named_tensors.h"

namespace phasor {

/// Reads any range of a stored tensor, however it was sharded when written. It reads and verifies
/// only the blocks that it needs, and throws DamagedCheckpoint.
class CheckpointReader {
 public:
  explicit CheckpointReader(fs::path folder);

  const CheckpointManifest& manifest() const { return manifest_; }
  Shapes shapes(const std::string& group) const;

  /// Fills each piece, on any device, as far as the group has its elements.
  void read(const std::string& group, const NamedPieces& pieces);
  /// Every tensor of a group, whole, in host memory.
  NamedTensors read(const std::string& group);

 private:
  const std::map<std::string, StoredTensor>& tensors(const std::string& group) const;
  void read_piece(const StoredTensor& stored, const TensorPiece& piece);
  void read_bytes(const std::string& file, uint64_t offset, char* into, uint64_t bytes);
  const std::string& block(const std::string& file, uint64_t index);

  fs::path folder_;
  CheckpointManifest manifest_;
  std::unique_ptr<InputFile> file_;
  std::pair<std::string, uint64_t> held_;  // the open file, and the block in `block_`
  std::string block_;
};

}  // namespace phasor
