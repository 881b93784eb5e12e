#include "launch/run/plan.h"

#include <cmath>

#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

constexpr double kMaxSteps = 99999999;
// What training adds to the process beside tensors: the libraries' code pages and buffers.
constexpr uint64_t kWorkingBytes = 64 << 20;

int64_t divide_up(int64_t total, int64_t parts) { return (total + parts - 1) / parts; }

int64_t count_steps(const RunConfig& config, int64_t samples) {
  if (config.train.steps) return *config.train.steps;
  const double steps = config.train.epochs.value_or(0) * static_cast<double>(samples) /
                       static_cast<double>(config.train.global_batch);
  if (steps > kMaxSteps) config.config.refuse("train.epochs", "makes over 99,999,999 steps");
  return std::max<int64_t>(1, std::llround(std::ceil(steps - 1e-9)));
}

uint64_t pass_bytes(const Gpt2& model, const Hardware& hardware, int64_t samples, int64_t length,
                    int64_t kept_blocks) {
  const uint64_t logits =
      samples * length * model.vocabulary() * at::elementSize(hardware.precision);
  return model.activation_bytes(samples, length, hardware.precision, kept_blocks) +
         std::min<uint64_t>(logits, ops::default_chunk_bytes(hardware.device));
}

bool saves_on_the_way(const Plan& plan, const RunConfig& config) {
  const CheckpointOptions& options = config.checkpoint;
  const auto falls_inside = [&](int64_t every) { return every > 0 && every < plan.total_steps; };
  return options.every_minutes > 0 || falls_inside(options.every) ||
         falls_inside(options.milestone_every) ||
         (options.keep_best && plan.eval_tokens > 0 && falls_inside(config.eval.every));
}

void estimate_memory(Plan& plan, const RunConfig& config, const Gpt2& model,
                     const Hardware& hardware) {
  const int64_t length = config.task.sequence_length;
  plan.state =
      predict_state_bytes(model.parameters(), hardware.precision, config.parallel, plan.ranks);
  plan.activation_bytes = pass_bytes(model, hardware, plan.micro_batch, length,
                                     config.parallel.recompute ? 1 : config.model.layers);
  for (const int64_t window : config.eval.lengths) {
    if (window > plan.eval_tokens || model.encoding().refuses(Layout::text(window))) continue;
    const int64_t samples = std::max<int64_t>(1, plan.micro_batch * length / window);
    plan.activation_bytes =
        std::max(plan.activation_bytes, pass_bytes(model, hardware, samples, window, 0));
  }
  if (config.checkpoint.background && saves_on_the_way(plan, config))
    plan.snapshot_bytes = plan.state.saved;
  plan.program_bytes = resident_bytes() + kWorkingBytes;
  plan.memory_bytes = plan.state.weights + plan.state.optimizer + plan.state.gradients +
                      plan.state.in_flight + plan.activation_bytes;
  if (hardware.device.is_cpu()) plan.memory_bytes += plan.snapshot_bytes + plan.program_bytes;
}

}  // namespace

int64_t tokens_per_pass(const RunConfig& config, at::Device device) {
  if (config.train.micro_batch > 0) return config.train.micro_batch * config.task.sequence_length;
  return device.is_cuda() ? 16384 : 2048;
}

Plan make_plan(const RunConfig& config, const TextDataset& data, const Gpt2& model,
               const Hardware& hardware, int ranks) {
  const int64_t length = config.task.sequence_length;
  const int64_t batch = config.train.global_batch;
  Plan plan{.ranks = ranks, .samples = data.training_windows(length)->size()};
  plan.total_steps = count_steps(config, plan.samples);
  plan.micro_batch = std::clamp<int64_t>(tokens_per_pass(config, hardware.device) / length, 1,
                                         config.parallel.exact ? batch : divide_up(batch, ranks));
  plan.eval_tokens = std::clamp<int64_t>(data.tokens("val") - 1, 0, config.eval.tokens);
  estimate_memory(plan, config, model, hardware);

  if (config.parallel.exact && divide_up(batch, plan.micro_batch) < ranks) {
    log::warn(
        "train.exact cuts the batch into {} micro-batches, which leaves some of the {} ranks "
        "idle",
        divide_up(batch, plan.micro_batch), ranks);
  }
  if (plan.eval_tokens == 0 && config.eval.tokens > 0) {
    log::warn("{} holds no held-out tokens, so nothing is evaluated", config.task.data_path);
  }
  if (config.schedule.warmup_steps > plan.total_steps) {
    log::warn("the run ends at step {}, before its warm-up of {} steps does", plan.total_steps,
              config.schedule.warmup_steps);
  }
  if (hardware.memory_bytes > 0 && plan.memory_bytes > hardware.memory_bytes) {
    log::warn(
        "a rank needs about {} and has {}; lower train.micro_batch or eval.lengths, or set "
        "train.recompute or train.shard",
        format_bytes(plan.memory_bytes), format_bytes(hardware.memory_bytes));
  }
  return plan;
}

Json describe_plan(const Plan& plan, const RunConfig& config, const Gpt2& model,
                   const Hardware& hardware) {
  const int64_t batch = config.train.global_batch;
  const int ranks = plan.ranks;
  return {
      {"model", config.task.preset},
      {"layers", config.model.layers},
      {"heads", config.model.heads},
      {"width", config.model.width},
      {"vocabulary", model.vocabulary()},
      {"parameters", model.parameters().count()},
      {"encoding", config.encoding.name},
      {"encoding_parameters", model.parameters().count("encoding.")},
      {"samples", plan.samples},
      {"sequence_length", config.task.sequence_length},
      {"eval_tokens", plan.eval_tokens},
      {"steps", plan.total_steps},
      {"global_batch", batch},
      {"tokens_per_step", batch * config.task.sequence_length},
      {"epochs", static_cast<double>(plan.total_steps * batch) / static_cast<double>(plan.samples)},
      {"micro_batch", plan.micro_batch},
      {"micro_batches", divide_up(divide_up(batch, ranks), plan.micro_batch)},
      {"ranks", ranks},
      {"device", hardware.name},
      {"precision", hardware.precision_name()},
      {"threads", hardware.threads},
      {"exact", config.parallel.exact},
      {"shard", config.parallel.shard},
      {"weight_bytes", plan.state.weights},
      {"optimizer_bytes", plan.state.optimizer},
      {"gradient_bytes", plan.state.gradients},
      {"in_flight_bytes", plan.state.in_flight},
      {"activation_bytes", plan.activation_bytes},
      {"snapshot_bytes", plan.snapshot_bytes},
      {"program_bytes", plan.program_bytes},
      {"memory_bytes", plan.memory_bytes}};
}

std::string plan_text(const Json& description) {
  const auto text = [&](const char* field) { return description.at(field).get<std::string>(); };
  const auto whole = [&](const char* field) { return description.at(field).get<int64_t>(); };
  const auto count = [&](const char* field) { return format_count(description.at(field)); };
  const auto bytes = [&](const char* field) { return format_bytes(description.at(field)); };
  return fmt::format("model   {} with {}: layers {}, heads {}, width {}, {} parameters\n",
                     text("model"), text("encoding"), whole("layers"), whole("heads"),
                     whole("width"), count("parameters")) +
         fmt::format("data    {} samples of {} tokens, vocabulary {}; evaluates on {} tokens\n",
                     count("samples"), whole("sequence_length"), whole("vocabulary"),
                     count("eval_tokens")) +
         fmt::format("steps   {} of {} samples ({} tokens), {:.2f} epochs\n", whole("steps"),
                     whole("global_batch"), count("tokens_per_step"),
                     description.at("epochs").get<double>()) +
         fmt::format("ranks   {} on {}, {}; each has threads {}, micro-batches {} x {}{}{}\n",
                     whole("ranks"), text("device"), text("precision"), whole("threads"),
                     whole("micro_batches"), whole("micro_batch"),
                     description.at("exact") == true ? "; exact" : "",
                     text("shard") == "none" ? "" : "; shards " + text("shard")) +
         fmt::format(
             "memory  about {} per rank: weights {}, optimizer {}, gradients {} + {} in flight, "
             "activations {}\n",
             bytes("memory_bytes"), bytes("weight_bytes"), bytes("optimizer_bytes"),
             bytes("gradient_bytes"), bytes("in_flight_bytes"), bytes("activation_bytes")) +
         fmt::format("        {}: a checkpoint's snapshot {}, the program {}\n",
                     text("device") == "CPU" ? "and within that" : "and on the host",
                     bytes("snapshot_bytes"), bytes("program_bytes")) +
         fmt::format("start   {}", text("start"));
}

}  // namespace phasor
