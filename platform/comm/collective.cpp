#include "platform/comm/collective.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace phasor {
namespace {

struct Queue {
  Communicator ranks;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<at::Tensor> tensors;  // the first is being summed
  bool closed = false;
};

void sum_until_closed(const std::shared_ptr<Queue>& queue) {
  std::unique_lock lock(queue->mutex);
  while (true) {
    queue->changed.wait(lock, [&] { return queue->closed || !queue->tensors.empty(); });
    if (queue->closed) return;
    const at::Tensor tensor = queue->tensors.front();
    lock.unlock();
    queue->ranks.sum(std::span(tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())));
    lock.lock();
    queue->tensors.pop_front();
    queue->changed.notify_all();
  }
}

/// A non-blocking MPI call makes no progress by itself, so a thread makes blocking ones.
class MpiCollective final : public Collective {
 public:
  explicit MpiCollective(const Communicator& ranks) {
    queue_->ranks = ranks.duplicate();
    thread_ = std::thread(sum_until_closed, queue_);
  }
  MpiCollective(const MpiCollective&) = delete;
  MpiCollective& operator=(const MpiCollective&) = delete;

  ~MpiCollective() override {
    std::unique_lock lock(queue_->mutex);
    queue_->closed = true;
    const bool idle = queue_->tensors.empty();
    queue_->changed.notify_all();
    lock.unlock();
    // After an error, the other ranks may never join the sum that is under way.
    idle ? thread_.join() : thread_.detach();
  }

  void start_sum(const at::Tensor& tensor) override {
    const std::scoped_lock lock(queue_->mutex);
    queue_->tensors.push_back(tensor);
    queue_->changed.notify_all();
  }

  void wait() override {
    std::unique_lock lock(queue_->mutex);
    queue_->changed.wait(lock, [&] { return queue_->tensors.empty(); });
  }

 private:
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::thread thread_;
};

class NoCollective final : public Collective {
 public:
  void start_sum(const at::Tensor& /*tensor*/) override {}
  void wait() override {}
};

}  // namespace

std::unique_ptr<Collective> make_collective(const Communicator& ranks, at::Device device) {
  if (ranks.size() == 1) return std::make_unique<NoCollective>();
  if (device.is_cuda()) return make_nccl_collective(ranks);
  return std::make_unique<MpiCollective>(ranks);
}

}  // namespace phasor
