#include "launch/trainer/devices.h"

#include "platform/attention/sdpa.h"
#include "platform/check/check.h"
#include "platform/device/placement.h"

namespace phasor {

void Devices::prepare(const DeviceOptions& options, const Hardware& hardware,
                      double timeout_seconds, const Communicator& ranks) {
  gpu_watchdog_.reset();
  if (hardware.device.is_cuda()) gpu_watchdog_.emplace(hardware.device, timeout_seconds, ranks);
  ops::set_all_fused(options.kernels == "fused");
  if (hardware.device.is_cuda() && options.kernels == "fused") {
    const auto [known, is_new] = verified_.try_emplace(hardware.precision);
    if (is_new) ops::verify_kernels(ops::all_cases(), hardware.device, hardware.precision, ranks);
    for (size_t index = 0; index < known->second.size(); ++index) {
      const auto op = static_cast<ops::Op>(index);
      if (is_new) known->second.at(index) = ops::is_fused(op);
      ops::set_fused(op, known->second.at(index));
    }
  }
  forget_attention_shapes();
  reset_peak_memory(hardware.device);
}

std::shared_ptr<Collective> Devices::collective(at::Device device, Axis axis, int size,
                                                const Communicator& ranks) {
  std::shared_ptr<Collective>& kept = collectives_[{device.type(), axis, size}];
  if (kept) return kept;
  if (axis == Axis::Shards && size == ranks.size()) {
    if (device.is_cuda()) require_gpus_for_nccl(ranks);
    return kept = make_collective(ranks, device);
  }
  const int colour = axis == Axis::Replicas ? ranks.rank() % size : ranks.rank() / size;
  return kept = make_collective(ranks.subgroup(colour), device);
}

Mesh Devices::mesh(at::Device device, const ParallelOptions& options, const Communicator& ranks) {
  Mesh mesh{collective(device, Axis::Shards, ranks.size(), ranks)};
  if (const int shards = options.shards(ranks.size()); shards > 1) {
    mesh.sharding = {.group = collective(device, Axis::Shards, shards, ranks),
                     .weights = options.shards_weights()};
    if (shards < ranks.size())
      mesh.sharding.replicas = collective(device, Axis::Replicas, shards, ranks);
  }
  if (const auto size = static_cast<int>(options.context_ranks); size > 1)
    mesh.context = std::make_shared<ContextGroup>(collective(device, Axis::Context, size, ranks));
  return mesh;
}

void Devices::abort_collectives() {
  for (const auto& [key, collective] : std::exchange(collectives_, {})) {
    if (collective) collective->abort();
  }
}

}  // namespace phasor
