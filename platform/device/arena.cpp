#include "platform/device/arena.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace phasor {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kSmallestBytes = size_t{64} << 10;

// Tensors may outlive every static object, so the arena is never destroyed.
Arena& tensor_arena() {
  static auto* arena = new Arena(static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize());
  return *arena;
}

void release_tensor(void* pointer) {
  if (tensor_arena().owns(pointer)) {
    tensor_arena().release(pointer);
  } else {
    c10::free_cpu(pointer);
  }
}

class ArenaAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes < kSmallestBytes ? nullptr : tensor_arena().allocate(bytes);
    if (data == nullptr) data = c10::alloc_cpu(bytes);
    return {data, data, release_tensor, at::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release_tensor; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

Arena::Arena(size_t capacity) {
  void* memory = mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return;  // as under `ulimit -v`: an arena in which nothing fits
  madvise(memory, capacity, MADV_HUGEPAGE);
  base_ = static_cast<std::byte*>(memory);
  capacity_ = capacity;
  free_[0] = capacity;
}

Arena::~Arena() {
  if (base_ != nullptr) munmap(base_, capacity_);
}

void* Arena::allocate(size_t bytes) {
  if (bytes > capacity_) return nullptr;
  const size_t size = (bytes + kPage - 1) / kPage * kPage;
  const std::scoped_lock lock(mutex_);
  const auto range = std::ranges::find_if(free_, [&](const auto& r) { return r.second >= size; });
  if (range == free_.end()) return nullptr;
  const auto [offset, available] = *range;
  free_.erase(range);
  if (available > size) free_[offset + size] = available - size;
  used_[offset] = size;
  peak_growth_ = std::max(peak_growth_, growth_ += static_cast<int64_t>(size));
  return base_ + offset;
}

void Arena::release(void* pointer) {
  const std::scoped_lock lock(mutex_);
  const auto range = free_.insert(used_.extract(static_cast<std::byte*>(pointer) - base_)).position;
  growth_ -= static_cast<int64_t>(range->second);
  const auto join_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == free_.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    free_.erase(next);
  };
  join_next(range);
  if (range != free_.begin()) join_next(std::prev(range));
}

void Arena::trim() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [offset, size] : free_) madvise(base_ + offset, size, MADV_DONTNEED);
  growth_ = peak_growth_ = 0;
}

size_t Arena::peak_bytes() {
  const std::scoped_lock lock(mutex_);
  return peak_growth_;
}

void return_freed_tensor_memory() { tensor_arena().trim(); }

size_t peak_of_large_tensors() { return tensor_arena().peak_bytes(); }

void keep_freed_tensor_memory() {
#ifdef __SANITIZE_ADDRESS__
  return;  // The sanitizer knows the bounds only of what malloc gives.
#endif
  static auto* allocator = new ArenaAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

}  // namespace phasor
