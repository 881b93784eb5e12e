#include "launch/run/plan.h"

#include <cmath>

#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

constexpr double kMaxSteps = 99999999;

int64_t divide_up(int64_t total, int64_t parts) { return (total + parts - 1) / parts; }

int64_t count_steps(const RunConfig& config, int64_t samples) {
  if (config.train.steps) return *config.train.steps;
  const double steps = config.train.epochs.value_or(0) * static_cast<double>(samples) /
                       static_cast<double>(config.train.global_batch);
  if (steps > kMaxSteps) config.config.refuse("train.epochs", "makes over 99,999,999 steps");
  return std::max<int64_t>(1, std::llround(std::ceil(steps - 1e-9)));
}

}  // namespace

int64_t tokens_per_pass(const RunConfig& config, at::Device device) {
  if (config.train.micro_batch > 0) return config.train.micro_batch * config.task.sequence_length;
  return device.is_cuda() ? 16384 : 2048;
}

Plan make_plan(const RunConfig& config, const TextDataset& data, const Gpt2& model,
               const Hardware& hardware, int ranks) {
  const int64_t length = config.task.sequence_length;
  Plan plan{.samples = data.training_windows(length)->size()};
  plan.total_steps = count_steps(config, plan.samples);
  plan.micro_batch = std::clamp<int64_t>(tokens_per_pass(config, hardware.device) / length, 1,
                                         divide_up(config.train.global_batch, ranks));
  plan.eval_tokens = std::clamp<int64_t>(data.tokens("val") - 1, 0, config.eval.tokens);

  // Master weights, gradients and two moments, and in bf16 the compute weights.
  const uint64_t element = at::elementSize(hardware.precision);
  const uint64_t per_weight = (4 * sizeof(float)) + (element == sizeof(float) ? 0 : element);
  plan.state_bytes = model.parameters().extent() * per_weight;
  const int64_t tokens = plan.micro_batch * length;
  plan.activation_bytes = (tokens * model.activation_bytes_per_token(hardware.precision)) +
                          std::min<uint64_t>(tokens * model.vocabulary() * element,
                                             ops::default_chunk_bytes(hardware.device));

  if (plan.eval_tokens == 0 && config.eval.tokens > 0) {
    log::warn("{} holds no held-out tokens, so nothing is evaluated", config.task.data_path);
  }
  if (config.schedule.warmup_steps > plan.total_steps) {
    log::warn("the run ends at step {}, before its warm-up of {} steps does", plan.total_steps,
              config.schedule.warmup_steps);
  }
  if (plan.state_bytes + plan.activation_bytes > hardware.memory_bytes) {
    log::warn("a rank needs about {} and has {}; lower train.micro_batch",
              format_bytes(plan.state_bytes + plan.activation_bytes),
              format_bytes(hardware.memory_bytes));
  }
  return plan;
}

Json describe_plan(const Plan& plan, const RunConfig& config, const Gpt2& model,
                   const Hardware& hardware, int ranks) {
  const int64_t batch = config.train.global_batch;
  return {
      {"model", config.task.preset},
      {"layers", config.model.layers},
      {"heads", config.model.heads},
      {"width", config.model.width},
      {"vocabulary", model.vocabulary()},
      {"parameters", model.parameters().count()},
      {"encoding", config.encoding.name},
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
      {"state_bytes", plan.state_bytes},
      {"activation_bytes", plan.activation_bytes},
      {"memory_bytes", plan.state_bytes + plan.activation_bytes}};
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
         fmt::format("ranks   {} on {}, {}; each has threads {}, micro-batches {} x {}\n",
                     whole("ranks"), text("device"), text("precision"), whole("threads"),
                     whole("micro_batches"), whole("micro_batch")) +
         fmt::format("memory  about {} per rank: weights and optimizer {}, activations {}\n",
                     bytes("memory_bytes"), bytes("state_bytes"), bytes("activation_bytes")) +
         fmt::format("start   {}", text("start"));
}

}  // namespace phasor
