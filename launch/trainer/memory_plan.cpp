#include "launch/trainer/memory_plan.h"

#include <bit>

#include "datasets/loader/loader.h"
#include "platform/core/arithmetic.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/optim/newton_schulz.h"

namespace phasor {
namespace {

// What computing adds to the process beside tensors: the libraries' code pages and buffers.
constexpr uint64_t kWorkingBytes = 32 << 20;
constexpr double kMostError = 1.25;

void add_peaks(MemoryPlan& plan, const Hardware& hardware) {
  const uint64_t step_bytes = plan.step_bytes;
  const StateBytes& state = plan.state;
  plan.program_bytes = resident_bytes() + kWorkingBytes;
  plan.device_bytes = state.weights + state.gathered + state.optimizer + state.gradients +
                      std::max({state.in_flight + plan.training_bytes + step_bytes,
                                plan.update_bytes + step_bytes, plan.evaluation_bytes});
  plan.host_bytes = plan.snapshot_bytes + plan.program_bytes + plan.batch_bytes;
  if (hardware.device.is_cpu())
    plan.device_bytes = plan.host_bytes += plan.device_bytes - step_bytes;
}

std::string remedy(const MemoryPlan& plan, const RunConfig& config) {
  const StateBytes& state = plan.state;
  const uint64_t model = state.weights + state.optimizer + state.gradients + plan.snapshot_bytes;
  const uint64_t most =
      std::max({model, plan.training_bytes, plan.evaluation_bytes, plan.batch_bytes});
  const std::string splitting = std::string_view(config.kind().size_key) == "data.sequence_length"
                                    ? ", or raise train.context_ranks"
                                    : "";
  const std::string advice =
      most == plan.evaluation_bytes
          ? fmt::format(
                "the evaluation: lower {}{} or train.micro_batch{}", config.kind().sizes_key,
                config.task.task == "image" ? ", set eval.attention_images = 0," : "", splitting)
      : most == plan.training_bytes
          ? "activations: lower train.micro_batch, or set train.recompute" + splitting
      : most == plan.batch_bytes ? "loaded batches: lower train.global_batch, or use more ranks"
      : state.optimizer > 0      ? "the model's state: set train.shard, on more ranks"
                                 : "the weights: set train.shard = \"weights\", on more ranks";
  return fmt::format("{} of it is for {}", format_bytes(most), advice);
}

}  // namespace

MemoryPlan plan_pass_memory(const RunConfig& config, const TrainingTask& task,
                            uint64_t sample_bytes, uint64_t packed_bytes, const Hardware& hardware,
                            int ranks, int64_t micro_batch) {
  const bool recomputes = config.parallel.activation_checkpointing;
  MemoryPlan plan{.training_bytes = std::max(
                      task.activation_bytes(hardware, micro_batch, recomputes), packed_bytes)};
  if (const Evaluator* evaluator = task.evaluator()) {
    plan.evaluation_bytes =
        evaluator->peak_bytes(hardware, {Evaluation::Occasion::LastStep, micro_batch});
  }
  const int data_ranks = config.parallel.data_ranks(ranks);
  const int64_t share = divide_up(config.train.global_batch, data_ranks);
  const int64_t ahead = samples_ahead({.global_batch = config.train.global_batch,
                                       .micro_batch = micro_batch,
                                       .fixed_micro_batches = config.parallel.exact,
                                       .ranks = data_ranks,
                                       .workers = config.train.worker_count()});
  plan.step_bytes = share * sample_bytes;
  plan.batch_bytes = (share + (config.train.worker_count() > 0 ? ahead : 0)) * sample_bytes;
  if (hardware.device.is_cuda()) {  // LibTorch rounds each pinned tensor up to a power of two.
    const uint64_t one = std::max<uint64_t>(1, micro_batch * sample_bytes);
    plan.batch_bytes = divide_up(plan.batch_bytes, one) * std::bit_ceil(one);
  }
  return plan;
}

MemoryPlan with_state_memory(MemoryPlan passes, const RunConfig& config, const Model& model,
                             const Hardware& hardware, int ranks, bool takes_snapshots) {
  passes.state = predict_state_bytes(model.parameters(), hardware.precision, config.parallel, ranks,
                                     config.optimizer);
  if (config.optimizer.is_muon()) {
    const int shards = config.parallel.shards(ranks);
    passes.update_bytes = orthogonalize_bytes(model.parameters(), hardware.device,
                                              shards > 1 ? shards : ranks, shards > 1);
  }
  if (takes_snapshots) passes.snapshot_bytes = passes.state.saved;
  add_peaks(passes, hardware);
  return passes;
}

MemoryPlan plan_evaluation_memory(const RunConfig& config, const Model& model,
                                  const Evaluator& evaluator, const Hardware& hardware, int ranks,
                                  int64_t micro_batch) {
  MemoryPlan plan{
      .state = predict_state_bytes(model.parameters(), hardware.precision, config.parallel, ranks),
      .evaluation_bytes = evaluator.peak_bytes(hardware, {.micro_batch = micro_batch})};
  add_peaks(plan, hardware);
  return plan;
}

void check_fits(const MemoryPlan& plan, const RunConfig& config, const Hardware& hardware,
                bool elsewhere, const std::function<std::string()>& advise) {
  for (const auto& [needed, there, place] :
       {std::tuple{plan.host_bytes, hardware.host_bytes, "host"},
        std::tuple{plan.device_bytes, hardware.device.is_cuda() ? hardware.memory_bytes : 0,
                   "GPU"}}) {
    if (there == 0 || needed <= there) continue;
    const std::string settings = advise && needed == plan.device_bytes ? advise() : "";
    const std::string message = fmt::format(
        "a rank needs about {} of {} memory and has {}; {}{}{}", format_bytes(needed), place,
        format_bytes(there), remedy(plan, config), settings.empty() ? "" : ". ", settings);
    if (!elsewhere && config.device.check_memory &&
        static_cast<double>(needed) > kMostError * static_cast<double>(there)) {
      fail("{}. To try it anyway, set train.check_memory = false", message);
    }
    log::warn("{}", message);
  }
}

Json describe_memory(const MemoryPlan& plan) {
  return {{"weight_bytes", plan.state.weights},
          {"gathered_bytes", plan.state.gathered},
          {"optimizer_bytes", plan.state.optimizer},
          {"gradient_bytes", plan.state.gradients},
          {"in_flight_bytes", plan.state.in_flight},
          {"activation_bytes", std::max(plan.training_bytes, plan.evaluation_bytes)},
          {"update_bytes", plan.update_bytes},
          {"evaluation_bytes", plan.evaluation_bytes},
          {"batch_bytes", plan.batch_bytes},
          {"snapshot_bytes", plan.snapshot_bytes},
          {"program_bytes", plan.program_bytes},
          {"memory_bytes", plan.device_bytes}};
}

}  // namespace phasor
