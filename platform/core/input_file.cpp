#include "platform/core/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/storage_error.h"

namespace phasor {
namespace {

constexpr int64_t kLeastBlockBytes = 1 << 16;
constexpr int64_t kMostBlockBytes = 1 << 20;

uint64_t stamp_of(const struct stat& status) {
  const std::array<int64_t, 4> fields{static_cast<int64_t>(status.st_ino), status.st_size,
                                      status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  return checksum_bits({reinterpret_cast<const char*>(fields.data()), sizeof(fields)});
}

/// -1 if it fails.
int open_to_read(const fs::path& path, struct stat& status) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 || fstat(descriptor, &status) == 0) return descriptor;
  const int code = errno;
  close(descriptor);
  errno = code;
  return -1;
}

}  // namespace

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  struct stat status{};
  descriptor_ =
      static_cast<int>(with_retries(path_, "open", [&] { return open_to_read(path_, status); }));
  size_ = status.st_size;
  is_stream_ = !S_ISREG(status.st_mode);
  first_stamp_ = stamp_of(status);
}

InputFile::~InputFile() { close(descriptor_); }

int64_t InputFile::retried(const std::function<int64_t()>& call) const {
  return with_retries(path_, "read", [&]() -> int64_t {
    if (const int64_t result = call(); result >= 0 || errno != ESTALE) return result;
    // An NFS server has forgotten the handle. The name will do, if it is still the same file's.
    struct stat status{};
    if (const int fresh = open_to_read(path_, status); fresh >= 0) {
      if (stamp_of(status) == first_stamp_) dup3(fresh, descriptor_, O_CLOEXEC);
      close(fresh);
    }
    errno = ESTALE;
    return -1;
  });
}

uint64_t InputFile::stamp() const {
  struct stat status{};
  retried([&] { return fstat(descriptor_, &status); });
  return stamp_of(status);
}

int64_t InputFile::read_some(int64_t offset, std::span<char> bytes) const {
  return retried([&] {
    return is_stream_ ? ::read(descriptor_, bytes.data(), bytes.size())
                      : pread(descriptor_, bytes.data(), bytes.size(), offset);
  });
}

void InputFile::read_into(int64_t offset, std::span<char> bytes) const {
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const int64_t got = read_some(offset + done, bytes.subspan(done));
    if (got == 0) {
      fail("{}: truncated: expected at least {} bytes, found the end at {}", path_,
           offset + std::ssize(bytes), offset + done);
    }
    done += got;
  }
}

std::string InputFile::read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  read_into(offset, bytes);
  return bytes;
}

std::string InputFile::read_up_to(int64_t offset, int64_t count) const {
  return read(offset, std::max<int64_t>(0, std::min(count, size_ - offset)));
}

void InputFile::for_each_block(const std::function<void(std::string_view)>& visit) const {
  std::string block(std::clamp(size_, kLeastBlockBytes, kMostBlockBytes), '\0');
  for (int64_t offset = 0;;) {
    const int64_t got = read_some(offset, block);
    if (got == 0) return;
    visit(std::string_view(block).substr(0, got));
    offset += got;
  }
}

std::optional<int64_t> size_of_file(const fs::path& path) {
  struct stat status{};
  with_retries(path, "open", [&] {
    return stat(path.c_str(), &status) == 0 || errno == ENOENT || errno == ENOTDIR ? 0 : -1;
  });
  return S_ISREG(status.st_mode) ? std::optional(status.st_size) : std::nullopt;
}

}  // namespace phasor
