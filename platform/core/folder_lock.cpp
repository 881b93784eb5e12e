#include "platform/core/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"

namespace phasor {

FolderLock::FolderLock(const fs::path& folder, double wait_seconds, std::string_view busy) {
  create_folder(folder);
  descriptor_ = open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    fail("{}: cannot write here: {}", folder, std::generic_category().message(errno));
  }
  for (const Stopwatch clock; flock(descriptor_, LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) {
      log::warn("{}: this file system has no locks, so nothing keeps a second job out", folder);
      return;
    }
    if (clock.seconds() > wait_seconds) {
      close(descriptor_);
      fail("{}: {}", folder, busy);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace phasor
