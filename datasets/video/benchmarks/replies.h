#pragma once

#include <string>

#include "datasets/video/benchmarks/benchmark.h"
#include "platform/core/output_file.h"

/// Saved replies: JSON Lines of {"id", "reply"} or {"id", "option"}.
namespace phasor {

/// Ignores a last line that a kill has torn. Of two replies to one question, the later counts. Also
/// reads TempCompass's nested predictions.
Replies read_replies(const fs::path& file);

/// In the order of the ids, atomically.
void write_replies(const fs::path& file, const Replies& replies);

/// Appends replies to a file, each flushed at once.
class ReplyLog {
 public:
  /// Cuts off a torn last line.
  explicit ReplyLog(const fs::path& file);
  void add(const std::string& id, const Reply& reply);

 private:
  OutputFile file_;
};

}  // namespace phasor
