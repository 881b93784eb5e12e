#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "platform/core/input_file.h"

namespace phasor {

/// Keeps the most recently used files open: 128, or an eighth of the process's limit if that is
/// less. A file that is pushed out closes once its readers let go. Thread-safe.
class OpenFiles {
 public:
  OpenFiles();
  std::shared_ptr<const InputFile> get(const fs::path& path);

 private:
  using Recent = std::list<std::shared_ptr<const InputFile>>;
  size_t capacity_ = 128;
  std::mutex mutex_;
  Recent recent_;
  std::unordered_map<std::string, Recent::iterator> places_;
};

}  // namespace phasor
