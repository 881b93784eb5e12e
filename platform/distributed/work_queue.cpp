#include "platform/distributed/work_queue.h"

#include <algorithm>

namespace phasor {
namespace {

constexpr std::chrono::milliseconds kPause{50};

}  // namespace

WorkQueue::WorkQueue(const Communicator& ranks, int64_t count, int workers,
                     std::function<std::string()> wants_stop)
    : ranks_(ranks.for_background()), ledger_(count, workers), wants_stop_(std::move(wants_stop)) {
  thread_ = std::thread([this] {
    try {
      while (meet()) std::this_thread::sleep_for(kPause);
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      changed_.notify_all();
    }
  });
}

WorkQueue::~WorkQueue() {
  ranks_.cancel();
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  thread_.join();
}

bool WorkQueue::meet() {
  std::unique_lock lock(mutex_);
  const auto own = static_cast<char>(wish_);
  lock.unlock();
  // Each is a rank's wish, and its reason to stop. All ranks draw the same conclusions from them.
  const std::vector<std::string> messages = ranks_.all_gather(own + wants_stop_());
  lock.lock();
  for (const std::string& message : messages) {
    if (stop_reason_.empty()) stop_reason_ = message.substr(1);
  }
  int ended = 0;
  std::vector<int> idle;
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    const auto wish = static_cast<Wish>(messages[rank][0]);
    ended += wish == Wish::End ? 1 : 0;
    if (wish != Wish::Work && wish != Wish::WorkAfterFailure) continue;
    ledger_.release(rank, wish == Wish::WorkAfterFailure);
    idle.push_back(rank);
  }
  const bool is_over = !stop_reason_.empty() || ledger_.is_settled();
  const auto assigned = is_over ? std::map<int, int64_t>() : ledger_.assign(idle);
  const int rank = ranks_.rank();
  if (assigned.contains(rank) || (is_over && std::ranges::count(idle, rank) > 0)) {
    granted_ = is_over ? std::nullopt : std::optional(assigned.at(rank));
    wish_ = Wish::None;
  }
  if (ended == ranks_.size()) wish_ = Wish::None;
  changed_.notify_all();
  return ended < ranks_.size() && !closed_;
}

void WorkQueue::await(Wish wish) {
  std::unique_lock lock(mutex_);
  wish_ = wish;
  changed_.wait(lock, [&] { return wish_ == Wish::None || failure_; });
  if (failure_) std::rethrow_exception(failure_);
}

std::optional<int64_t> WorkQueue::take(bool last_has_failed) {
  await(last_has_failed ? Wish::WorkAfterFailure : Wish::Work);
  return granted_;
}

bool WorkQueue::has_retired() const {
  const std::scoped_lock lock(mutex_);
  return ledger_.is_retired(ranks_.rank());
}

void WorkQueue::finish() { await(Wish::End); }

std::string WorkQueue::stop_reason() const {
  const std::scoped_lock lock(mutex_);
  return stop_reason_;
}

}  // namespace phasor
