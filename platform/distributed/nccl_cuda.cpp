#include <c10/core/Event.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <thread>

#include "platform/core/error.h"
#include "platform/distributed/collective.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

constexpr std::chrono::milliseconds kPollEvery{100};

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw std::runtime_error(
      fmt::format("NCCL: {}; {}", ncclGetErrorString(result), ncclGetLastError(nullptr)));
}

ncclDataType_t type_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat:
      return ncclFloat;
    case at::kDouble:
      return ncclDouble;
    case at::kLong:
      return ncclInt64;
    default:
      return ncclBfloat16;
  }
}

class NcclCollective final : public Collective {
 public:
  explicit NcclCollective(const Communicator& ranks) : Collective(ranks) {
    // With 0 there, any call could return before it has done its work.
    if (std::getenv("NCCL_COMM_BLOCKING") != nullptr) setenv("NCCL_COMM_BLOCKING", "1", 1);
    ncclUniqueId id{};
    ranks.on_root([&] { check(ncclGetUniqueId(&id)); });
    const std::string bytes = ranks.broadcast(std::string(id.internal, sizeof(id.internal)));
    std::memcpy(id.internal, bytes.data(), sizeof(id.internal));
    const Waits::Scope waiting(ranks.waits());
    check(ncclCommInitRank(&comm_, ranks.size(), id, ranks.rank()));
    poller_ = std::thread([this] { poll(); });
  }

  ~NcclCollective() override {
    if (comm_ == nullptr) return;
    stop_polling();
    // After an error, the other ranks may never join what is under way, and even an abort can hang.
    // So the communicator is left for the end of the process to free.
    if (std::uncaught_exceptions() > 0 || std::current_exception()) return;
    const Waits::Scope waiting(ranks().waits());
    ncclCommDestroy(comm_);
  }

  Ticket start(CollectiveOp op, const at::Tensor& tensor) override {
    void* const all = tensor.data_ptr();
    const int64_t part = tensor.numel() / size();
    void* const own = static_cast<char*>(all) + (rank() * part * tensor.element_size());
    const ncclDataType_t type = type_of(tensor);
    return issue([&] {
      if (op == CollectiveOp::AllReduce) {
        check(ncclAllReduce(all, all, tensor.numel(), type, ncclSum, comm_, stream_));
      } else if (op == CollectiveOp::ReduceScatter) {
        check(ncclReduceScatter(all, own, part, type, ncclSum, comm_, stream_));
      } else {
        check(ncclAllGather(own, all, part, type, comm_, stream_));
      }
    });
  }

  Ticket start(const std::vector<Transfer>& transfers) override {
    return issue([&] {
      check(ncclGroupStart());
      for (const auto& [tensor, from, to] : transfers) {
        void* const data = tensor.data_ptr();
        const ncclDataType_t type = type_of(tensor);
        if (to == Transfer::kAllRanks) {
          check(ncclBroadcast(data, data, tensor.numel(), type, from, comm_, stream_));
        } else if (from == rank()) {
          check(ncclSend(data, tensor.numel(), type, to, comm_, stream_));
        } else {
          check(ncclRecv(data, tensor.numel(), type, from, comm_, stream_));
        }
      }
      check(ncclGroupEnd());
    });
  }

  void wait(Ticket ticket) override {
    const profile::Span span("wait for an exchange", profile::Part::Ranks);
    const std::scoped_lock lock(mutex_);
    if (pending_.empty() || ticket < pending_.front().ticket) return;
    pending_.at(ticket - pending_.front().ticket).done.block(c10::cuda::getCurrentCUDAStream());
  }

  // A collective that not all ranks have started would spin on the GPU for ever, and block the next
  // call that synchronises the device, such as one that frees memory.
  void abort() override {
    stop_polling();
    check(ncclCommAbort(std::exchange(comm_, nullptr)));
  }

 private:
  struct PendingOp {
    Ticket ticket;
    c10::Event ready{at::kCUDA};  ///< This rank's GPU has done the work before the collective.
    c10::Event done{at::kCUDA};
  };

  /// Makes `calls`, which queue work on `stream_`, behind the work of the current stream.
  Ticket issue(const std::function<void()>& calls) {
    PendingOp pending{++started_};
    pending.ready.record(c10::cuda::getCurrentCUDAStream());
    pending.ready.block(stream_);
    {
      // The first collective of a kind connects the ranks, and blocks until all have called it.
      const Waits::Scope waiting(ranks().waits());
      calls();
    }
    pending.done.record(stream_);
    const std::scoped_lock lock(mutex_);
    pending_.push_back(std::move(pending));
    return started_;
  }

  void stop_polling() {
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
    }
    closing_.notify_all();
    poller_.join();
  }

  /// The host never blocks in a collective, so this tells the watchdog when the GPU does.
  void poll() {
    std::optional<Waits::Scope> waiting;
    std::unique_lock lock(mutex_);
    try {
      c10::cuda::set_device(stream_.device_index());
      while (!closing_.wait_for(lock, kPollEvery, [&] { return closed_; })) {
        ncclResult_t state = ncclSuccess;
        check(ncclCommGetAsyncError(comm_, &state));
        if (state != ncclInProgress) check(state);
        for (; !pending_.empty() && pending_.front().done.query(); pending_.pop_front()) {
          waiting.reset();
        }
        if (!waiting && !pending_.empty() && pending_.front().ready.query()) {
          waiting.emplace(ranks().waits());
        }
      }
    } catch (const std::exception& error) {
      ranks().waits().report_failure(message_of(error));
    }
  }

  ncclComm_t comm_ = nullptr;
  c10::cuda::CUDAStream stream_ = c10::cuda::getStreamFromPool(/*isHighPriority=*/true);
  Ticket started_ = 0;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::deque<PendingOp> pending_;
  bool closed_ = false;
  std::thread poller_;
};

}  // namespace

std::shared_ptr<Collective> make_nccl_collective(const Communicator& ranks) {
  return std::make_shared<NcclCollective>(ranks);
}

}  // namespace phasor
