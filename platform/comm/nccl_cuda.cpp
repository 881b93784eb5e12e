#include <c10/core/Event.h>
#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include <cstring>

#include "platform/comm/collective.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

void check(ncclResult_t result, std::string_view call) {
  if (result == ncclSuccess) return;
  const std::string_view detail = ncclGetLastError(nullptr);
  if (detail.find("Duplicate GPU") != std::string_view::npos) {
    fail("two ranks share a GPU; start one rank per GPU, or set train.device = \"cpu\"");
  }
  throw std::runtime_error(fmt::format("{}: {}; {}", call, ncclGetErrorString(result), detail));
}

/// Makes `waiter` wait, on the device, for the work issued on `worker` so far.
void order(c10::cuda::CUDAStream worker, c10::cuda::CUDAStream waiter) {
  c10::Event event(at::kCUDA);
  event.record(worker);
  event.block(waiter);
}

class NcclCollective final : public Collective {
 public:
  explicit NcclCollective(const Communicator& ranks) {
    ncclUniqueId id{};
    ranks.on_root([&] { check(ncclGetUniqueId(&id), "ncclGetUniqueId"); });
    const std::string bytes = ranks.broadcast(std::string(id.internal, sizeof(id.internal)));
    std::memcpy(id.internal, bytes.data(), sizeof(id.internal));
    check(ncclCommInitRank(&comm_, ranks.size(), id, ranks.rank()), "ncclCommInitRank");
  }
  NcclCollective(const NcclCollective&) = delete;
  NcclCollective& operator=(const NcclCollective&) = delete;

  ~NcclCollective() override {
    // After an error, the other ranks may never join the sums that are under way.
    std::uncaught_exceptions() > 0 ? ncclCommAbort(comm_) : ncclCommDestroy(comm_);
  }

  void start_sum(const at::Tensor& tensor) override {
    order(c10::cuda::getCurrentCUDAStream(), stream_);
    check(ncclAllReduce(tensor.data_ptr(), tensor.data_ptr(), tensor.numel(), ncclFloat, ncclSum,
                        comm_, stream_),
          "ncclAllReduce");
  }

  void wait() override { order(stream_, c10::cuda::getCurrentCUDAStream()); }

 private:
  ncclComm_t comm_ = nullptr;
  c10::cuda::CUDAStream stream_ = c10::cuda::getStreamFromPool(/*isHighPriority=*/true);
};

}  // namespace

std::unique_ptr<Collective> make_nccl_collective(const Communicator& ranks) {
  return std::make_unique<NcclCollective>(ranks);
}

}  // namespace phasor
