#include "launch/trainer/monitor/log_file.h"

#include <algorithm>
#include <utility>

#include "platform/core/log.h"

namespace phasor {

LogFile::LogFile(fs::path path)
    : path_(std::move(path)), file_(opened()), synced_bytes_(fs::file_size(path_)) {}

std::unique_ptr<OutputFile> LogFile::opened() const {
  create_folder(fs::absolute(path_).parent_path());
  return std::make_unique<OutputFile>(path_, OutputFile::Mode::Append);
}

void LogFile::append(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  unsynced_ += bytes;
  try {
    if (file_) file_->write(bytes);
  } catch (const std::exception& error) {
    file_.reset();
    log::warn("{}; it is written again with the next checkpoint", error.what());
  }
}

void LogFile::sync() {
  std::unique_lock lock(mutex_);
  if (unsynced_.empty()) return;
  std::unique_ptr<OutputFile> written = std::move(file_);
  if (!written) {
    written = opened();
    synced_bytes_ = std::min<uint64_t>(synced_bytes_, fs::file_size(path_));
    fs::resize_file(path_, synced_bytes_);
    written->write(unsynced_);
  }
  file_ = opened();
  const size_t count = unsynced_.size();
  // Training goes on appending while the disk catches up.
  lock.unlock();
  try {
    written->close();
  } catch (const std::exception&) {
    lock.lock();
    file_.reset();
    throw;
  }
  lock.lock();
  synced_bytes_ += count;
  unsynced_.erase(0, count);
}

}  // namespace phasor
