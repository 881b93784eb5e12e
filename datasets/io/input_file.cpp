#include "datasets/io/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "platform/core/error.h"

namespace phasor {

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail("{}: cannot open: {}", path_, std::generic_category().message(errno));
  struct stat status{};
  if (fstat(descriptor_, &status) == 0) size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

std::string InputFile::read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  for (int64_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, &bytes[done], count - done, offset + done);
    if (got > 0) {
      done += got;
    } else if (got == 0) {
      fail("{}: truncated: expected at least {} bytes, found the end at {}", path_, offset + count,
           offset + done);
    } else if (errno != EINTR) {
      fail("{}: cannot read: {}", path_, std::generic_category().message(errno));
    }
  }
  return bytes;
}

std::string InputFile::read_up_to(int64_t offset, int64_t count) const {
  return read(offset, std::max<int64_t>(0, std::min(count, size_ - offset)));
}

}  // namespace phasor
