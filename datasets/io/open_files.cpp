#include "datasets/io/open_files.h"

#include <sys/resource.h>

#include <algorithm>

namespace phasor {

OpenFiles::OpenFiles() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    capacity_ = std::clamp<size_t>(limit.rlim_cur / 8, 1, capacity_);
  }
}

std::shared_ptr<const InputFile> OpenFiles::get(const fs::path& path) {
  std::unique_lock lock(mutex_);
  if (const auto place = places_.find(path.native()); place != places_.end()) {
    recent_.splice(recent_.begin(), recent_, place->second);
    return recent_.front();
  }
  // Opening takes a round trip on a network file system; other readers need not wait for it.
  lock.unlock();
  auto file = std::make_shared<const InputFile>(path);
  lock.lock();
  if (places_.contains(path.native())) return file;
  recent_.push_front(file);
  places_[path.native()] = recent_.begin();
  if (recent_.size() > capacity_) {
    places_.erase(recent_.back()->path().native());
    recent_.pop_back();
  }
  return file;
}

}  // namespace phasor
