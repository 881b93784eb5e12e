#include "platform/device/device.h"

#include <ATen/Context.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "platform/core/error.h"
#include "platform/core/text.h"
#include "platform/device/arena.h"
#include "platform/device/cuda.h"
#include "platform/device/host.h"
#include "platform/device/placement.h"

namespace phasor {
namespace {

/// NVIDIA's dense bf16 figures. The first name that matches counts.
double peak_bf16_flops(const std::string& name) {
  constexpr std::array<std::pair<const char*, double>, 8> kTeraflops{{{"H100 PCIe", 756},
                                                                      {"H100 NVL", 835},
                                                                      {"H200 NVL", 835},
                                                                      {"H100", 989},
                                                                      {"H200", 989},
                                                                      {"B200", 2250},
                                                                      {"A100", 312},
                                                                      {"L40S", 362}}};
  for (const auto& [model, teraflops] : kTeraflops) {
    if (name.find(model) != std::string::npos) return teraflops * 1e12;
  }
  return 0;
}

Hardware set_up_gpu(const DeviceOptions& options, const Config& config, const Communicator& ranks) {
  const int visible = cuda::device_count();
  if (visible == 0) {
    config.refuse("train.device", cuda::is_built()
                                      ? fmt::format("needs a GPU, and {} shows none", host_name())
                                      : "needs a CUDA build; see PHASOR_ENV in docs/install.md");
  }
  if (visible > 1 && ranks.job().local_size > visible) {
    fail("{} runs {} ranks on {} GPUs; start one rank per GPU", host_name(), ranks.job().local_size,
         visible);
  }
  const int index = gpu_index(ranks);
  cuda::select_device(index);
  const cuda::Properties gpu = cuda::properties(index);
  const bool bf16 = options.precision == "auto" ? gpu.major >= 8 : options.precision == "bf16";
  if (bf16 && gpu.major < 8) {
    config.refuse("train.precision",
                  fmt::format("needs compute capability 8.0, which {} lacks", gpu.name));
  }
  // By default LibTorch lets convolutions round fp32 to TF32's 10 bits.
  at::globalContext().setAllowTF32CuDNN(bf16);
  return {.device = at::Device(at::kCUDA, static_cast<at::DeviceIndex>(index)),
          .precision = bf16 ? at::kBFloat16 : at::kFloat,
          .name = gpu.name,
          .model = gpu.name,
          .memory_bytes = gpu.memory_bytes,
          .peak_flops = bf16 ? peak_bf16_flops(gpu.name) : 0};
}

std::string processor_model() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

Hardware set_up_cpu(const DeviceOptions& options, const Communicator& ranks) {
  keep_freed_tensor_memory();
  return {.precision = options.precision == "bf16" ? at::kBFloat16 : at::kFloat,
          .name = "CPU",
          .model = processor_model(),
          .memory_bytes = host_memory_per_rank(ranks.job().local_size)};
}

}  // namespace

void DeviceOptions::declare(Keys& keys) {
  keys.add("train.device", device, "Device to train on; auto uses a GPU if there is one")
      .one_of({"auto", "cpu", "cuda"})
      .may_change();
  keys.add("train.precision", precision,
           "Precision of matmuls (bf16 is mixed precision); auto uses bf16 if the GPU supports it")
      .known_as({"dtype", "amp", "bf16", "fp16", "mixed_precision"})
      .one_of({"auto", "fp32", "bf16"})
      .may_change();
  keys.add("train.threads", threads,
           "CPU threads per rank; 0 divides the available cores among the ranks")
      .between(0, 1024)
      .may_change();
  keys.add("train.kernels", kernels, "Use the fused kernels, or their plain ATen references")
      .one_of({"fused", "reference"})
      .may_change();
  keys.add("train.check_memory", check_memory,
           "Refuse to start if the estimated memory does not fit")
      .may_change();
}

Hardware set_up_hardware(const DeviceOptions& options, const Config& config,
                         const Communicator& ranks) {
  // One rank with a GPU is enough: a host that has lost its GPUs is an error, not a slow rank.
  std::array<int64_t, 1> gpus{options.device == "auto" ? cuda::device_count() : 0};
  ranks.all_reduce(gpus);
  const bool on_gpu = options.device == "cuda" || gpus[0] > 0;
  Hardware hardware;
  ranks.together(
      [&] { hardware = on_gpu ? set_up_gpu(options, config, ranks) : set_up_cpu(options, ranks); });
  hardware.host_bytes = host_memory_per_rank(ranks.job().local_size);
  hardware.threads = set_up_threads(options.threads, ranks);
  return hardware;
}

uint64_t peak_memory_bytes(at::Device device) {
  if (device.is_cuda()) return cuda::peak_allocated_bytes();
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

uint64_t peak_tensor_bytes(at::Device device) {
  return device.is_cuda() ? cuda::peak_allocated_bytes() : peak_of_large_tensors();
}

void reset_peak_memory(at::Device device) {
  if (device.is_cuda()) {
    cuda::reset_peak();
    return;
  }
  return_freed_tensor_memory();
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // resets VmHWM
}

uint64_t resident_bytes() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

void require_deterministic_kernels(bool required) {
  // cuBLAS reads this when it is first used.
  if (required) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  at::globalContext().setDeterministicAlgorithms(required, /*warn_only=*/false);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
}

}  // namespace phasor
