#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace phasor {

/// A caching allocator for the CPU: freed pages stay mapped, so the next step has no page faults.
/// It reserves address space once, and allocates first-fit.
class Arena {
 public:
  explicit Arena(size_t capacity);
  ~Arena();

  /// Aligned to a page; null if nothing fits.
  void* allocate(size_t bytes);
  void release(void* pointer);
  /// Returns the free pages to the operating system.
  void trim();
  /// By how much the allocated bytes have grown at most since the last `trim`.
  size_t peak_bytes();
  bool owns(const void* pointer) const { return pointer >= base_ && pointer < base_ + capacity_; }

 private:
  std::byte* base_ = nullptr;
  size_t capacity_ = 0;
  std::mutex mutex_;
  std::map<size_t, size_t> free_;  // offset to size
  std::map<size_t, size_t> used_;
  int64_t growth_ = 0;
  int64_t peak_growth_ = 0;
};

/// Makes this process's large CPU tensors come from an arena.
void keep_freed_tensor_memory();
void return_freed_tensor_memory();
size_t peak_of_large_tensors();

}  // namespace phasor
