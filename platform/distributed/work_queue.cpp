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
      while (poll_ranks()) std::this_thread::sleep_for(kPause);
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

bool WorkQueue::poll_ranks() {
  std::unique_lock lock(mutex_);
  const auto own = static_cast<char>(request_);
  lock.unlock();
  // Each message is a rank's request and its reason to stop. All ranks decide alike from them.
  const std::vector<std::string> messages = ranks_.all_gather(own + wants_stop_());
  lock.lock();
  for (const std::string& message : messages) {
    if (stop_reason_.empty()) stop_reason_ = message.substr(1);
  }
  int ended = 0;
  std::vector<int> idle;
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    const auto request = static_cast<Request>(messages[rank][0]);
    ended += request == Request::End ? 1 : 0;
    if (request != Request::Work && request != Request::WorkAfterFailure) continue;
    ledger_.release(rank, request == Request::WorkAfterFailure);
    idle.push_back(rank);
  }
  const bool is_over = !stop_reason_.empty() || ledger_.is_settled();
  const auto assigned = is_over ? std::map<int, int64_t>() : ledger_.assign(idle);
  const int rank = ranks_.rank();
  if (assigned.contains(rank) || (is_over && std::ranges::count(idle, rank) > 0)) {
    granted_ = is_over ? std::nullopt : std::optional(assigned.at(rank));
    request_ = Request::None;
  }
  if (ended == ranks_.size()) request_ = Request::None;
  changed_.notify_all();
  return ended < ranks_.size() && !closed_;
}

void WorkQueue::await(Request request) {
  std::unique_lock lock(mutex_);
  request_ = request;
  changed_.wait(lock, [&] { return request_ == Request::None || failure_; });
  if (failure_) std::rethrow_exception(failure_);
}

std::optional<int64_t> WorkQueue::take(bool last_has_failed) {
  await(last_has_failed ? Request::WorkAfterFailure : Request::Work);
  return granted_;
}

bool WorkQueue::has_retired() const {
  const std::scoped_lock lock(mutex_);
  return ledger_.is_retired(ranks_.rank());
}

void WorkQueue::finish() { await(Request::End); }

std::string WorkQueue::stop_reason() const {
  const std::scoped_lock lock(mutex_);
  return stop_reason_;
}

}  // namespace phasor
