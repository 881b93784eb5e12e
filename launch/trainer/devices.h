#pragma once

#include <array>
#include <map>

#include "platform/device/device.h"
#include "platform/device/gpu_failures.h"
#include "platform/device/kernel/forms.h"
#include "platform/distributed/context_group.h"
#include "platform/train/parallel.h"

namespace phasor {

/// The groups of consecutive ranks that a run's `ParallelOptions` ask for, like PyTorch's
/// DeviceMesh.
struct Mesh {
  std::shared_ptr<Collective> all;
  Sharding sharding;
  std::shared_ptr<ContextGroup> context;  ///< Null without context parallelism.
};

/// What one group of ranks sets up once, however many runs it then computes.
class Devices {
 public:
  /// A group cannot tell who else uses its host's cores. `threads` is its share, or 0 if it is
  /// alone.
  explicit Devices(int threads = 0) : threads_(threads) {}

  int threads() const { return threads_; }

  /// Chooses the form of each op, and starts to measure peak memory. On a GPU, a kernel runs only
  /// after it has matched its reference, and a hang ends the job within the timeout. Collective.
  void prepare(const DeviceOptions& options, const Hardware& hardware, double timeout_seconds,
               const Communicator& ranks);

  /// Collective.
  Mesh mesh(at::Device device, const ParallelOptions& options, const Communicator& ranks);
  /// Ends what a failed run has left under way. The next run gets new collectives.
  void abort_collectives();

 private:
  enum class Axis : uint8_t { Shards, Replicas, Context };
  /// Of groups of `size` consecutive ranks, or as `Replicas` across those groups.
  std::shared_ptr<Collective> collective(at::Device device, Axis axis, int size,
                                         const Communicator& ranks);

  int threads_;
  std::optional<GpuWatchdog>
      gpu_watchdog_;  // outlives the collectives, whose end waits for the GPU
  std::map<at::ScalarType, std::array<bool, ops::kOpNames.size()>> verified_;
  std::map<std::tuple<at::DeviceType, Axis, int>, std::shared_ptr<Collective>> collectives_;
};

}  // namespace phasor
