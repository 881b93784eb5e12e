#include "platform/core/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <thread>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"
#include "platform/core/storage_error.h"

namespace phasor {
namespace {

constexpr const char* kLockFile = ".lock";

struct Guarded {
  std::string folder;  ///< Absolute, with a final slash.
  dev_t device = 0;
  ino_t inode = 0;
};

struct Guards {
  std::mutex mutex;
  /// Keyed by the open descriptor, which keeps the inode number from being reused.
  std::map<int, Guarded> all;
};

Guards& guards() {
  static Guards instance;
  return instance;
}

std::string as_prefix(const fs::path& path) { return fs::absolute(path / ".").lexically_normal(); }

/// Other errors, such as a timeout of the storage, do not count as a loss.
bool is_lost(const Guarded& guarded) {
  struct stat status{};
  if (stat((guarded.folder + kLockFile).c_str(), &status) != 0)
    return errno == ENOENT || errno == ENOTDIR;
  return status.st_dev != guarded.device || status.st_ino != guarded.inode;
}

/// The lost folder that contains `path`; empty if there is none.
fs::path lost_folder_around(const fs::path& path) {
  std::unique_lock lock(guards().mutex);
  const std::map<int, Guarded> all = guards().all;
  lock.unlock();
  for (const auto& [descriptor, guarded] : all) {
    if (as_prefix(path).starts_with(guarded.folder) && is_lost(guarded))
      return fs::path(guarded.folder).parent_path();
  }
  return {};
}

}  // namespace

FolderGuard::FolderGuard(const fs::path& folder) {
  create_folder(folder);
  descriptor_ = open((folder / kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0)
    throw_storage_error(errno, folder, "write here");
  const std::scoped_lock lock(guards().mutex);
  guards().all[descriptor_] = {as_prefix(folder), status.st_dev, status.st_ino};
}

FolderGuard::~FolderGuard() {
  const std::scoped_lock lock(guards().mutex);
  guards().all.erase(descriptor_);
  close(descriptor_);
}

bool is_in_lost_folder(const fs::path& path) { return !lost_folder_around(path).empty(); }

void require_same_folder(const fs::path& path) {
  if (const fs::path folder = lost_folder_around(path); !folder.empty()) {
    fail(
        "{}: this folder, or the {} in it, was moved or removed while the job was using it, so the "
        "job writes nothing more there",
        folder, kLockFile);
  }
}

FolderLock::FolderLock(const fs::path& folder, double wait_seconds, std::string_view busy)
    : guard_(folder) {
  for (const Stopwatch clock; flock(guard_.descriptor_, LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) {
      log::warn("{}: this file system has no locks, so nothing keeps a second job out", folder);
      return;
    }
    if (clock.seconds() > wait_seconds) fail("{}: {}", folder, busy);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace phasor
