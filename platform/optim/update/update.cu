#include "platform/device/kernel/cuda.cuh"
#include "platform/optim/update/kernel.h"

namespace phasor::ops {
namespace {

constexpr int kPack = 4;
constexpr int kThreadsPerBlock = kUpdateBlock / kPack;

__global__ void update_kernel(const UpdateArguments args) {
  const int64_t first = thread_index() * kPack;
  const bool inside = first < args.count;
  Pack<float, 2> squares{};
  if (inside) squares = update_pack<kPack>(args, first);
  if (args.squares == nullptr) return;
  for (int distance = kThreadsPerBlock / 2; distance > 0; distance /= 2) {
    for (int i = 0; i < 2; ++i) squares[i] += __shfl_xor_sync(~0U, squares[i], distance);
  }
  if (inside && first % kUpdateBlock == 0)
    store<2>(args.squares + 2 * (first / kUpdateBlock), squares);
}

}  // namespace

void run_cuda(const UpdateArguments& args, void* stream) {
  launch_kernel(update_kernel, blocks_for(args.count / kPack), kThreads, stream, args);
}

}  // namespace phasor::ops
