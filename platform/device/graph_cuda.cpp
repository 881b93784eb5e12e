#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/AutogradState.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>

#include "platform/device/cuda.h"

namespace phasor::cuda {
namespace {

/// Other threads may go on pinning memory, copying and polling events during a capture.
constexpr cudaStreamCaptureMode kCaptureMode = cudaStreamCaptureModeThreadLocal;

/// CUDA cannot capture the default stream. All graphs take the same other one, since cuBLAS keeps
/// a workspace for each.
c10::cuda::CUDAStream capture_stream() {
  static const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
  return stream;
}

/// Runs `work` on that stream, with the device idle before and after. Backward stays on this
/// thread, whose library handles and attention plans the warm-up has created.
void on_capture_stream(const std::function<void()>& work) {
  synchronize();
  {
    const c10::cuda::CUDAStreamGuard stream(capture_stream());
    c10::AutogradState& autograd = c10::AutogradState::get_tls_state();
    const auto restore = c10::make_scope_exit([&, had = autograd.get_multithreading_enabled()] {
      autograd.set_multithreading_enabled(had);
    });
    autograd.set_multithreading_enabled(false);
    work();
  }
  synchronize();
}

class CudaGraph final : public Graph {
 public:
  bool rehearse(const std::function<void()>& work) override {
    int64_t waits = 0;
    on_capture_stream([&] { waits = count_waits(work); });
    return waits == 0;
  }

  void capture(const std::function<void()>& work) override {
    on_capture_stream([&] {
      // The graph's memory is a pool of its own, and no cache can be emptied during a capture.
      c10::cuda::CUDACachingAllocator::emptyCache();
      graph_.capture_begin({0, 0}, kCaptureMode);
      std::exception_ptr failure;
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      if (failure) restart_capture();
      graph_.capture_end();
      if (failure) std::rethrow_exception(failure);
    });
  }

  void replay() override { graph_.replay(); }

 private:
  /// LibTorch restores its allocators only when a valid capture ends, so a failed capture is
  /// replaced with an empty one.
  static void restart_capture() {
    cudaGraph_t failed = nullptr;
    if (cudaStreamEndCapture(capture_stream(), &failed) == cudaSuccess) cudaGraphDestroy(failed);
    cudaGetLastError();
    C10_CUDA_CHECK(cudaStreamBeginCapture(capture_stream(), kCaptureMode));
  }

  at::cuda::CUDAGraph graph_;
};

}  // namespace

std::unique_ptr<Graph> make_graph() { return std::make_unique<CudaGraph>(); }

}  // namespace phasor::cuda
