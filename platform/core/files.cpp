#include "platform/core/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "platform/core/error.h"
#include "platform/core/folder_lock.h"
#include "platform/core/input_file.h"
#include "platform/core/output_file.h"
#include "platform/core/storage_error.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

void sync(const fs::path& path) {
  const auto descriptor = static_cast<int>(
      with_retries(path, "open", [&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  const int code = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
  close(descriptor);
  if (code != 0) throw_storage_error(code, path, "sync");
}

}  // namespace

std::string read_file(const fs::path& path, uint64_t max_bytes) {
  const auto check = [&](uint64_t bytes) {
    if (bytes > max_bytes) fail("{}: larger than the limit of {} bytes", path, max_bytes);
  };
  const InputFile file(path);
  std::string content;
  file.for_each_block([&](std::string_view block) {
    check(std::max<uint64_t>(file.size(), content.size() + block.size()));
    content += block;
  });
  return content;
}

std::string read_text_file(const fs::path& path, uint64_t max_bytes) {
  return decode_text(read_file(path, max_bytes), path);
}

fs::path partial_path(const fs::path& path) { return fs::path(path) += ".partial"; }

void write_file(const fs::path& path, std::string_view content) {
  OutputFile file(path, OutputFile::Mode::Replace);
  file.write(content);
  file.close();
}

void write_file_atomically(const fs::path& path, std::string_view content) {
  write_file(partial_path(path), content);
  publish(partial_path(path), path);
}

void sync_path(const fs::path& path) {
  if (fs::is_directory(path)) {
    for (const auto& entry : fs::recursive_directory_iterator(path)) sync(entry.path());
  }
  sync(path);
}

void publish(const fs::path& from, const fs::path& to) {
  sync_path(from);
  require_same_folder(to);
  fs::rename(from, to);
  sync(fs::absolute(to).parent_path());
}

void create_folder(const fs::path& path) {
  require_same_folder(path);
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw_storage_error(error.value(), path, "create this folder");
}

bool is_plain_file_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos;
}

}  // namespace phasor
