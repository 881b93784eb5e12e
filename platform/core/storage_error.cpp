#include "platform/core/storage_error.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr std::chrono::milliseconds kFirstPause{50};
constexpr std::chrono::milliseconds kLastPause{1600};

bool blames_the_path(int code) {
  return std::ranges::count(std::array{ENOENT, ENOTDIR, EISDIR, EEXIST, EACCES, EPERM, EROFS, ELOOP,
                                       ENAMETOOLONG, EINVAL, ESPIPE, ENXIO},
                            code) > 0;
}

}  // namespace

void throw_storage_error(int code, const fs::path& path, std::string_view action) {
  const std::string failure = fmt::format("{}: cannot {}", path, action);
  if (blames_the_path(code)) fail("{}: {}", failure, std::generic_category().message(code));
  throw std::system_error(code, std::generic_category(), failure);
}

int64_t with_retries(const fs::path& path, std::string_view action,
                     const std::function<int64_t()>& call) {
  for (std::chrono::milliseconds pause = kFirstPause;;) {
    if (const int64_t result = call(); result >= 0) return result;
    if (errno == EINTR) continue;
    if (blames_the_path(errno) || pause > kLastPause) throw_storage_error(errno, path, action);
    std::this_thread::sleep_for(pause);
    pause *= 2;
  }
}

}  // namespace phasor
