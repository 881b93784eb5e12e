#include <atomic>
#include <mutex>
#include <thread>

#include "platform/profile/clock.h"
#include "platform/profile/recorder.h"

namespace phasor::profile {
namespace {

/// Global, because a thread's spans may outlive the recorder.
struct SideThreads {
  struct Entry {
    std::thread::id thread;
    const char* thread_name;
    TraceEvent event;
  };

  std::atomic<bool> are_watched = false;
  std::mutex mutex;
  std::vector<Entry> entries;
  size_t most_entries = 0;
  int64_t dropped = 0;
};

SideThreads side_threads;

}  // namespace

SideSpan::SideSpan(const char* thread, const char* name, Part part)
    : thread_(thread), name_(name), part_(part) {
  if (side_threads.are_watched.load(std::memory_order_relaxed) && thread_recorder == nullptr) {
    begin_ = host_nanoseconds();
  }
}

SideSpan::~SideSpan() {
  if (begin_ == 0) return;
  const TraceEvent event{.name = name_, .part = part_, .begin = begin_, .end = host_nanoseconds()};
  const std::scoped_lock lock(side_threads.mutex);
  if (side_threads.entries.size() < side_threads.most_entries) {
    side_threads.entries.push_back({std::this_thread::get_id(), thread_, event});
  } else {
    ++side_threads.dropped;
  }
}

void watch_side_threads(size_t most_events) {
  const std::scoped_lock lock(side_threads.mutex);
  side_threads.most_entries = most_events;
  side_threads.dropped = 0;
  side_threads.are_watched = true;
}

void collect_side_threads(Recording& recording) {
  const std::scoped_lock lock(side_threads.mutex);
  side_threads.are_watched = false;
  side_threads.most_entries = 0;
  recording.dropped_events += std::exchange(side_threads.dropped, 0);
  std::map<std::thread::id, int> numbers;
  for (SideThreads::Entry& entry : std::exchange(side_threads.entries, {})) {
    const auto [number, is_new] = numbers.try_emplace(entry.thread, std::ssize(recording.threads));
    if (is_new) recording.threads.emplace_back(entry.thread_name);
    entry.event.thread = number->second;
    recording.events.push_back(entry.event);
  }
}

}  // namespace phasor::profile
