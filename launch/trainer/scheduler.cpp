#include "launch/trainer/scheduler.h"

#include <fmt/format.h>

#include <cstdlib>

#include "platform/device/cuda.h"

namespace phasor {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// The variable that says so, as NAME=value; empty if no GPU is allocated.
std::string allocated_gpus() {
  for (const char* name : {"SLURM_GPUS_ON_NODE", "SLURM_GPUS", "PBS_NGPUS"}) {
    const std::string count = variable(name);
    if (!count.empty() && count != "0") return fmt::format("{}={}", name, count);
  }
  for (const char* name : {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"}) {
    if (const std::string ids = variable(name); !ids.empty())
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
  const bool in_step = !variable("SLURM_STEP_NUM_TASKS").empty();
  // Under mpirun a step holds mpirun or its daemons, and Slurm's variables count those.
  if (in_step && !variable("OMPI_COMM_WORLD_SIZE").empty()) return {};
  const char* name = in_step ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
  const std::string tasks = variable(name);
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

}  // namespace phasor
