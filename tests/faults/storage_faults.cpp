// Preloaded into a process, this makes the storage misbehave for files whose path holds some text:
//   PHASOR_SLOW_READS=TEXT     with PHASOR_SLOW_MS: each pread takes that much longer
//   PHASOR_FAILING_READS=TEXT  each pread fails with EIO
//   PHASOR_STALE_READS=TEXT    each pread fails with ESTALE
//   PHASOR_FULL_DISK=TEXT      each write fails with ENOSPC
//   PHASOR_FAILING_CLOSE=TEXT  closing a written file loses data and fails with EDQUOT, as on NFS
//
// With PHASOR_FAULT_SWITCHES=FOLDER, a fault strikes only while that folder has a file with its
// variable's name, and then creates `struck` there. NAME.once strikes once in the whole job, and is
// removed.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

namespace {

bool strikes(const char* variable, int descriptor) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return false;
  std::error_code absent;
  const auto path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), absent);
  if (path.string().find(text) == std::string::npos) return false;
  const char* switches = std::getenv("PHASOR_FAULT_SWITCHES");
  if (switches == nullptr) return true;
  const std::filesystem::path folder(switches);
  if (!std::filesystem::exists(folder / variable, absent))
    return std::filesystem::remove(folder / (std::string(variable) + ".once"), absent);
  mknod((folder / "struck").c_str(), S_IFREG | 0600, 0);
  return true;
}

int failure(int code) {
  errno = code;
  return -1;
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// Under other names in C++, since <unistd.h> may define these inline.
// NOLINTBEGIN(misc-use-internal-linkage): the loader looks for them
ssize_t odd_pread(int descriptor, void* into, size_t bytes, off_t offset) __asm__("pread64");
ssize_t odd_pread32(int descriptor, void* into, size_t bytes, off_t offset) __asm__("pread");
ssize_t odd_write(int descriptor, const void* from, size_t bytes) __asm__("write");
int odd_close(int descriptor) __asm__("close");
// NOLINTEND(misc-use-internal-linkage)

ssize_t odd_pread(int descriptor, void* into, size_t bytes, off_t offset) {
  static auto* const real = original<decltype(odd_pread)>("pread64");
  const char* delay = std::getenv("PHASOR_SLOW_MS");
  if (delay != nullptr && strikes("PHASOR_SLOW_READS", descriptor)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(std::strtol(delay, nullptr, 10)));
  }
  if (strikes("PHASOR_FAILING_READS", descriptor)) return failure(EIO);
  if (strikes("PHASOR_STALE_READS", descriptor)) return failure(ESTALE);
  return real(descriptor, into, bytes, offset);
}

ssize_t odd_pread32(int descriptor, void* into, size_t bytes, off_t offset) {
  return odd_pread(descriptor, into, bytes, offset);
}

ssize_t odd_write(int descriptor, const void* from, size_t bytes) {
  static auto* const real = original<decltype(odd_write)>("write");
  return strikes("PHASOR_FULL_DISK", descriptor) ? failure(ENOSPC) : real(descriptor, from, bytes);
}

int odd_close(int descriptor) {
  static auto* const real = original<decltype(odd_close)>("close");
  const int flags = fcntl(descriptor, F_GETFL);
  struct stat status{};
  // A descriptor that appends stands at 0 until it has written.
  const bool has_written = flags >= 0 && (flags & O_ACCMODE) != O_RDONLY &&
                           fstat(descriptor, &status) == 0 && status.st_size > 0 &&
                           ((flags & O_APPEND) == 0 || lseek(descriptor, 0, SEEK_CUR) > 0);
  if (!has_written || !strikes("PHASOR_FAILING_CLOSE", descriptor)) return real(descriptor);
  const int cut = ftruncate(descriptor, (flags & O_APPEND) != 0 ? status.st_size - 1 : 0);
  real(descriptor);
  return failure(cut == 0 ? EDQUOT : EIO);
}
