#include "launch/trainer/launch_checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>

#include "platform/core/checksum.h"
#include "platform/core/environment.h"
#include "platform/core/error.h"
#include "platform/core/installation.h"
#include "platform/core/text.h"
#include "platform/device/cuda.h"

namespace phasor {
namespace {

/// The variable that says so, as NAME=value; empty if no GPU is allocated.
std::string allocated_gpus() {
  for (const char* name : {"SLURM_GPUS_ON_NODE", "SLURM_GPUS", "PBS_NGPUS"}) {
    const std::string count = environment_value(name);
    if (!count.empty() && count != "0") return fmt::format("{}={}", name, count);
  }
  for (const char* name : {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"}) {
    if (const std::string ids = environment_value(name); !ids.empty())
      return fmt::format("{}={}", name, ids);
  }
  return {};
}

std::string gpu_mistake() {
  const std::string gpus = allocated_gpus();
  if (gpus.empty()) return {};
  return fmt::format(
      "the scheduler has allocated GPUs ({}), but this job would run on CPUs, since {}. Set "
      "train.device = \"cpu\" if that is what you want",
      gpus,
      cuda::is_built() ? "CUDA finds no GPU; check the driver and CUDA_VISIBLE_DEVICES"
                       : "this build has no CUDA; run `PHASOR_ENV=cuda13 ./run build`");
}

std::string task_mistake(int ranks) {
  const bool in_step = !environment_value("SLURM_STEP_NUM_TASKS").empty();
  // Under mpirun a step holds mpirun or its daemons, and Slurm's variables count those.
  if (in_step && !environment_value("OMPI_COMM_WORLD_SIZE").empty()) return {};
  const char* name = in_step ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
  const std::string tasks = environment_value(name);
  if (tasks.empty() || tasks == std::to_string(ranks)) return {};
  return fmt::format(
      "Slurm has {}={}, but MPI's size is {}. Launch with `srun --mpi=pmix`, or with mpirun and no "
      "-n; if the difference is meant, unset {}",
      name, tasks, ranks, name);
}

}  // namespace

std::vector<std::string> launch_mistakes(bool idles_gpus, const Communicator& ranks) {
  std::vector<std::string> mistakes;
  // The root inherits the job's own variables, where other hosts may get those of MPI's daemons.
  for (const std::string& own : {idles_gpus ? gpu_mistake() : "", task_mistake(ranks.job().size)}) {
    if (std::string mistake = ranks.broadcast(own); !mistake.empty()) mistakes.push_back(mistake);
  }
  return mistakes;
}

void require_same(std::string_view what, const std::string& own, std::string_view advice,
                  const Communicator& ranks) {
  const std::vector<std::string> all = ranks.all_gather(own);
  const auto odd = std::ranges::find_if(all, [&](const auto& value) { return value != all[0]; });
  if (odd == all.end()) return;
  const std::vector<std::string> names = ranks.all_gather(ranks.who());
  fail("{} has {} {}, and {} has {}; {}", names[0], what, all[0], names[odd - all.begin()], *odd,
       advice);
}

const std::string& program_checksum() {
  static const std::string checksum = checksum_of_file("/proc/self/exe");
  return checksum;
}

void require_same_build(const Communicator& ranks) {
  if (ranks.size() == 1) return;
  require_same("the build",
               fmt::format("{} ({}, checksum {}, LibTorch {})", version(), commit(),
                           program_checksum(), TORCH_VERSION),
               "start the same program on every host", ranks);
}

void require_same_config(const Config& config, const Communicator& ranks) {
  const std::vector<std::string> own = config.assignments_without_paths();
  const std::vector<std::string> roots =
      split(ranks.broadcast(fmt::format("{}", fmt::join(own, "\n"))), '\n');
  const auto first = std::ranges::mismatch(own, roots).in1 - own.begin();
  const int64_t line = -ranks.all_reduce_max(-first);
  require_same("the setting", line < std::ssize(own) ? own[line] : "(no more)",
               "give every rank the same config", ranks);
}

}  // namespace phasor
