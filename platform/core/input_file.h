#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "platform/core/files.h"

namespace phasor {

/// An open file that several threads read at once. A read that fails is tried again; see
/// `with_retries` for what is thrown in the end.
class InputFile {
 public:
  explicit InputFile(fs::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const fs::path& path() const { return path_; }
  /// At the time it was opened; 0 for a pipe.
  int64_t size() const { return size_; }
  /// A hash of the inode, the size and the time of the last write, as they are now.
  uint64_t stamp() const;

  /// Exactly the bytes [offset, offset + count).
  std::string read(int64_t offset, int64_t count) const;
  void read_into(int64_t offset, std::span<char> bytes) const;
  /// Fewer than `count` bytes where the file ends first.
  std::string read_up_to(int64_t offset, int64_t count) const;
  /// From the start to the end. It also reads a pipe.
  void for_each_block(const std::function<void(std::string_view)>& visit) const;

 private:
  int64_t read_some(int64_t offset, std::span<char> bytes) const;
  int64_t retried(const std::function<int64_t()>& call) const;

  fs::path path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
  bool is_stream_ = false;
  uint64_t first_stamp_ = 0;
};

/// Empty if there is no such file. Transient errors are retried, as for a read.
std::optional<int64_t> size_of_file(const fs::path& path);

}  // namespace phasor
