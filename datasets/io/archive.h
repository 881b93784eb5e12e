#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "platform/core/files.h"

namespace phasor {

struct ArchiveMember {
  /// As stored, without a leading "./" or "/".
  std::string name;
  int64_t bytes = 0;
  /// Counts the members that `next` gives, from 0.
  int64_t index = 0;
  bool is_link = false;
};

/// Reads a zip file, or a tar file that is plain or compressed with gzip or zstd, from front to
/// back. Nothing is written to disk. A damaged or truncated archive is a UserError.
class Archive {
 public:
  explicit Archive(const fs::path& path);
  /// The tar file that is the current member of `outer`, which outlives this.
  Archive(Archive& outer, const fs::path& origin);
  ~Archive();

  /// Moves to the next file or link; none at the end.
  std::optional<ArchiveMember> next();
  /// The current member's next `most` bytes, and fewer only at its end.
  std::string read(int64_t most);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace phasor
