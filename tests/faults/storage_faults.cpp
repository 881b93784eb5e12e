// Preloaded into a process, this makes the storage misbehave for files whose path holds some text:
//   PHASOR_SLOW_READS=TEXT  with PHASOR_SLOW_MS: each pread takes that much longer
//   PHASOR_FULL_DISK=TEXT   each write fails with ENOSPC
#include <dlfcn.h>
#include <sys/types.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

namespace {

bool is_named_by(const char* variable, int descriptor) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return false;
  std::error_code closed;
  const auto path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), closed);
  return path.string().find(text) != std::string::npos;
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// Under other names in C++, since <unistd.h> may define these inline.
// NOLINTBEGIN(misc-use-internal-linkage): the loader looks for them
ssize_t slow_pread(int descriptor, void* into, size_t bytes, off_t offset) __asm__("pread64");
ssize_t slow_pread32(int descriptor, void* into, size_t bytes, off_t offset) __asm__("pread");
ssize_t full_write(int descriptor, const void* from, size_t bytes) __asm__("write");
// NOLINTEND(misc-use-internal-linkage)

ssize_t slow_pread(int descriptor, void* into, size_t bytes, off_t offset) {
  static auto* const real = original<decltype(slow_pread)>("pread64");
  const char* delay = std::getenv("PHASOR_SLOW_MS");
  if (delay != nullptr && is_named_by("PHASOR_SLOW_READS", descriptor)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(std::strtol(delay, nullptr, 10)));
  }
  return real(descriptor, into, bytes, offset);
}

ssize_t slow_pread32(int descriptor, void* into, size_t bytes, off_t offset) {
  return slow_pread(descriptor, into, bytes, offset);
}

ssize_t full_write(int descriptor, const void* from, size_t bytes) {
  static auto* const real = original<decltype(full_write)>("write");
  if (!is_named_by("PHASOR_FULL_DISK", descriptor)) return real(descriptor, from, bytes);
  errno = ENOSPC;
  return -1;
}
