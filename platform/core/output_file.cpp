#include "platform/core/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "platform/core/folder_lock.h"
#include "platform/core/storage_error.h"

namespace phasor {

OutputFile::OutputFile(fs::path path, Mode mode) : path_(std::move(path)) {
  require_same_folder(path_);
  descriptor_ =
      open(path_.c_str(),
           O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::Append ? O_APPEND : O_TRUNC), 0666);
  if (descriptor_ < 0) throw_storage_error(errno, path_, "open");
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_storage_error(errno, path_, "write");
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void OutputFile::close() {
  // A pipe or a device cannot be synced, and says so with EINVAL.
  if ((fsync(descriptor_) != 0 && errno != EINVAL) || ::close(std::exchange(descriptor_, -1)) != 0)
    throw_storage_error(errno, path_, "write");
}

}  // namespace phasor
