#include "platform/distributed/collective.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "platform/core/element.h"
#include "platform/distributed/mpi_handle.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

// MPI counts in int, and its reductions allocate in proportion to the message.
constexpr int64_t kMostElements = 1 << 20;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void add_bf16(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
  const auto* terms = static_cast<const ops::BFloat16*>(from);
  auto* sums = static_cast<ops::BFloat16*>(to);
  for (int i = 0; i < *count; ++i) {
    sums[i] = ops::narrow<ops::BFloat16>(ops::widen(sums[i]) + ops::widen(terms[i]));
  }
}

MPI_Datatype type_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat:
      return MPI_FLOAT;
    case at::kDouble:
      return MPI_DOUBLE;
    case at::kLong:
      return MPI_INT64_T;
    default:
      return MPI_UINT16_T;
  }
}

/// A non-blocking MPI call makes no progress by itself, so a thread makes blocking ones.
class MpiCollective final : public Collective {
 public:
  explicit MpiCollective(const Communicator& ranks)
      : Collective(ranks), background_(ranks.for_background()) {
    MPI_Op_create(add_bf16, /*commute=*/1, &bf16_sum_);
    thread_ = std::thread([this] { serve(); });
  }

  ~MpiCollective() override {
    background_.cancel();
    change([&] { closed_ = true; });
    thread_.join();
    MPI_Op_free(&bf16_sum_);
  }

  Ticket start(CollectiveOp op, const at::Tensor& tensor) override {
    return enqueue([this, op, tensor](MPI_Comm comm) { run(op, tensor, comm); });
  }

  Ticket start(const std::vector<Transfer>& transfers) override {
    return enqueue([this, transfers](MPI_Comm comm) { run(transfers, comm); });
  }

  void wait(Ticket ticket) override {
    const profile::Span span("wait for an exchange", profile::Part::Ranks);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return finished_ >= ticket || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Work = std::function<void(MPI_Comm)>;

  Ticket enqueue(Work work) {
    change([&] { queue_.push_back(std::move(work)); });
    return ++started_;
  }

  void change(const std::function<void()>& edit) {
    const std::scoped_lock lock(mutex_);
    edit();
    changed_.notify_all();
  }

  void serve() {
    try {
      while (run_next()) change([&] { ++finished_; });
    } catch (const std::exception&) {
      change([&] { failure_ = std::current_exception(); });
    }
  }

  bool run_next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !queue_.empty(); });
    if (closed_) return false;
    const Work next = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    const profile::SideSpan span("exchange", "exchange a tensor", profile::Part::Ranks);
    background_.call([&](const auto& group) { next(group.comm); });
    return true;
  }

  void run(CollectiveOp op, const at::Tensor& tensor, MPI_Comm comm) const {
    MPI_Datatype type = type_of(tensor);
    MPI_Op sum = type == MPI_UINT16_T ? bf16_sum_ : MPI_SUM;
    auto* const data = static_cast<char*>(tensor.data_ptr());
    const int parts = op == CollectiveOp::AllReduce ? 1 : size();
    const int64_t part = tensor.numel() / parts;
    // MPI's own reduce-scatter would allocate a copy of the whole tensor, and its all-gather may
    // move a rank's own shard about before putting it back.
    for (int owner = 0; owner < parts; ++owner) {
      for (int64_t done = 0; done < part; done += kMostElements) {
        char* const first = data + (((owner * part) + done) * tensor.element_size());
        const auto count = static_cast<int>(std::min(kMostElements, part - done));
        if (op == CollectiveOp::AllReduce) {
          MPI_Allreduce(MPI_IN_PLACE, first, count, type, sum, comm);
        } else if (op == CollectiveOp::AllGather) {
          MPI_Bcast(first, count, type, owner, comm);
        } else if (owner == rank()) {
          MPI_Reduce(MPI_IN_PLACE, first, count, type, sum, owner, comm);
        } else {
          MPI_Reduce(first, nullptr, count, type, sum, owner, comm);
        }
      }
    }
  }

  void run(const std::vector<Transfer>& transfers, MPI_Comm comm) const {
    std::vector<MPI_Request> requests;
    for (const auto& [tensor, from, to] : transfers) {
      for (int64_t done = 0; done < tensor.numel(); done += kMostElements) {
        char* const first = static_cast<char*>(tensor.data_ptr()) + (done * tensor.element_size());
        const auto count = static_cast<int>(std::min(kMostElements, tensor.numel() - done));
        MPI_Request* const request = &requests.emplace_back();
        if (to == Transfer::kAllRanks) {
          MPI_Ibcast(first, count, type_of(tensor), from, comm, request);
        } else if (from == rank()) {
          MPI_Isend(first, count, type_of(tensor), to, /*tag=*/0, comm, request);
        } else {
          MPI_Irecv(first, count, type_of(tensor), from, /*tag=*/0, comm, request);
        }
      }
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

  Communicator background_;
  MPI_Op bf16_sum_ = MPI_OP_NULL;
  Ticket started_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Work> queue_;
  Ticket finished_ = 0;
  bool closed_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

class NoCollective final : public Collective {
 public:
  using Collective::Collective;
  Ticket start(CollectiveOp /*op*/, const at::Tensor& /*tensor*/) override { return 0; }
  Ticket start(const std::vector<Transfer>& /*transfers*/) override { return 0; }
  void wait(Ticket /*ticket*/) override {}
};

}  // namespace

std::shared_ptr<Collective> make_collective(const Communicator& ranks, at::Device device) {
  if (ranks.size() == 1) return std::make_shared<NoCollective>(ranks);
  if (device.is_cuda()) return make_nccl_collective(ranks);
  return std::make_shared<MpiCollective>(ranks);
}

}  // namespace phasor
