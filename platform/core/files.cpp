#include "platform/core/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "platform/core/error.h"
#include "platform/core/output_file.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (fd_ < 0) fail("{}: cannot open: {}", path, last_error());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }
  int get() const { return fd_; }

 private:
  int fd_;
};

void sync(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (fsync(file.get()) != 0 && errno != EINVAL) {
    throw std::system_error(errno, std::generic_category(), "cannot sync " + path.string());
  }
}

}  // namespace

std::string read_file(const fs::path& path, uint64_t max_bytes) {
  const Descriptor file(path, O_RDONLY);
  std::error_code not_regular;
  const uint64_t size = fs::file_size(path, not_regular);
  std::string content;
  std::array<char, 1 << 16> block{};
  while ((not_regular || size <= max_bytes) && content.size() <= max_bytes) {
    const ssize_t got = read(file.get(), block.data(), block.size());
    if (got == 0) return content;
    if (got > 0) content.append(block.data(), static_cast<size_t>(got));
    if (got < 0 && errno != EINTR) fail("{}: cannot read: {}", path, last_error());
  }
  fail("{}: larger than the limit of {} bytes", path, max_bytes);
}

std::string read_text_file(const fs::path& path, uint64_t max_bytes) {
  return decode_text(read_file(path, max_bytes), path);
}

fs::path partial_path(const fs::path& path) { return fs::path(path) += ".partial"; }

void write_file_atomically(const fs::path& path, std::string_view content) {
  const fs::path partial = partial_path(path);
  OutputFile(partial, OutputFile::Mode::Replace).write(content);
  publish(partial, path);
}

void sync_path(const fs::path& path) {
  if (fs::is_directory(path)) {
    for (const auto& entry : fs::recursive_directory_iterator(path)) sync(entry.path());
  }
  sync(path);
}

void publish(const fs::path& from, const fs::path& to) {
  sync_path(from);
  fs::rename(from, to);
  sync(fs::absolute(to).parent_path());
}

void create_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("{}: cannot create this folder: {}", path, error.message());
}

}  // namespace phasor
