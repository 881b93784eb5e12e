#include "platform/core/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "platform/core/error.h"

namespace phasor {

OutputFile::OutputFile(fs::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(),
                       O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::Append ? O_APPEND : O_TRUNC),
                       0666)) {
  if (descriptor_ < 0) fail("{}: cannot open: {}", path_, std::generic_category().message(errno));
}

OutputFile::~OutputFile() { close(descriptor_); }

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
    }
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void OutputFile::sync() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) {
    throw std::system_error(errno, std::generic_category(), "cannot sync " + path_.string());
  }
}

}  // namespace phasor
