#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace phasor {

/// Runs a sequence of jobs on worker threads, ahead of one consumer, which gets their results in
/// order. An error takes the place of its job's result.
template <class Result>
class ReadAhead {
 public:
  struct Job {
    std::function<Result()> run;
    int64_t weight = 1;
  };
  /// Gives the next job, or none at the end. One thread calls it at a time.
  using Producer = std::function<std::optional<Job>()>;

  /// No job starts while those that the consumer has not yet taken weigh `capacity` or more.
  /// Without workers, `next` does the work.
  ReadAhead(Producer producer, int workers, int64_t capacity)
      : producer_(std::move(producer)), capacity_(capacity) {
    for (int i = 0; i < workers; ++i) {
      workers_.emplace_back([this](const std::stop_token& stop) {
        while (run_one(stop)) {
        }
      });
    }
  }

  /// None after the last job.
  std::optional<Result> next() {
    if (workers_.empty()) run_one({});
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ended_ || !pending_.empty(); });
    if (pending_.empty()) return std::nullopt;
    Pending first = std::move(pending_.front());
    pending_.pop_front();
    weight_ -= first.weight;
    lock.unlock();
    changed_.notify_all();
    return first.result.get();
  }

 private:
  struct Pending {
    std::future<Result> result;
    int64_t weight;
  };

  bool run_one(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return ended_ || (!producing_ && weight_ < capacity_); });
    if (ended_ || stop.stop_requested()) return false;
    producing_ = true;
    lock.unlock();
    std::optional<Job> job;
    bool failed = false;
    try {
      job = producer_();
    } catch (...) {
      job = Job{[error = std::current_exception()]() -> Result { std::rethrow_exception(error); }};
      failed = true;
    }
    std::packaged_task<Result()> task;
    lock.lock();
    producing_ = false;
    ended_ = failed || !job;
    if (job) {
      task = std::packaged_task<Result()>(std::move(job->run));
      pending_.push_back({task.get_future(), job->weight});
      weight_ += job->weight;
    }
    lock.unlock();
    changed_.notify_all();
    if (task.valid()) task();
    return true;
  }

  Producer producer_;
  int64_t capacity_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Pending> pending_;
  int64_t weight_ = 0;
  bool producing_ = false;
  bool ended_ = false;
  std::vector<std::jthread> workers_;  // Last, so that they stop before the rest is destroyed.
};

}  // namespace phasor
