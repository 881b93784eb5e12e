#include "launch/trainer/plan.h"

#include <cmath>

#include "platform/core/arithmetic.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr double kMaxSteps = 99999999;

int64_t steps_in(const char* key, double epochs, const RunConfig& config, int64_t samples) {
  const double steps =
      epochs * static_cast<double>(samples) / static_cast<double>(config.train.global_batch);
  if (steps > kMaxSteps) config.config.refuse(key, "makes over 99,999,999 steps");
  return std::max<int64_t>(1, std::llround(std::ceil(steps - 1e-9)));
}

/// Saves every 30 minutes are too rare to be worth a snapshot's memory by themselves.
bool saves_often(const Plan& plan, const RunConfig& config, const TrainingTask& task) {
  const CheckpointOptions& options = config.checkpoint;
  const auto falls_inside = [&](int64_t every) { return every > 0 && every < plan.total_steps; };
  return (options.every_minutes > 0 && options.every_minutes < CheckpointOptions().every_minutes) ||
         falls_inside(options.every) || falls_inside(options.milestone_every) ||
         (options.keep_best && task.evaluator() != nullptr && falls_inside(plan.eval_every));
}

}  // namespace

Schedule schedule_in_steps(const RunConfig& config, int64_t total_steps, int64_t samples) {
  Schedule schedule = config.schedule;
  if (schedule.warmup_epochs > 0) {
    schedule.warmup_steps =
        steps_in("schedule.warmup_epochs", schedule.warmup_epochs, config, samples);
  } else if (schedule.warmup_fraction > 0) {
    const int64_t share = std::llround(schedule.warmup_fraction * static_cast<double>(total_steps));
    schedule.warmup_steps =
        schedule.warmup_steps > 0 ? std::min(share, schedule.warmup_steps) : share;
  }
  return schedule;
}

Plan make_plan(const RunConfig& config, const TrainingTask& task, const TrainingData& data,
               const Hardware& hardware, int ranks, int64_t earlier_micro_batch) {
  const int64_t batch = config.train.global_batch;
  Plan plan{.ranks = ranks, .samples = data.samples->size()};
  const auto steps = [&](const char* key, double epochs, int64_t otherwise) {
    return epochs > 0 ? steps_in(key, epochs, config, plan.samples) : otherwise;
  };
  plan.total_steps =
      steps("train.epochs", config.train.epochs.value_or(0), config.train.steps.value_or(0));
  plan.schedule = schedule_in_steps(config, plan.total_steps, plan.samples);
  plan.eval_every = steps("eval.every_epochs", config.eval.every_epochs, config.eval.every);
  const int64_t wanted = config.train.micro_batch > 0 ? config.train.micro_batch
                         : earlier_micro_batch > 0    ? earlier_micro_batch
                                                      : task.default_micro_batch(hardware);
  plan.micro_batch =
      std::clamp<int64_t>(wanted, 1, config.parallel.exact ? batch : divide_up(batch, ranks));
  task.check_division(plan.micro_batch, ranks);
  plan.memory =
      plan_training_memory(config, task, data.sample_bytes, hardware, ranks, plan.micro_batch,
                           config.checkpoint.background && saves_often(plan, config, task));
  if (config.parallel.exact && divide_up(batch, plan.micro_batch) < ranks) {
    log::warn(
        "train.exact cuts the batch into {} micro-batches, which leaves some of the {} ranks "
        "idle",
        divide_up(batch, plan.micro_batch), ranks);
  }
  if (plan.schedule.warmup_steps > plan.total_steps) {
    log::warn("the run ends at step {}, before its warm-up of {} steps does", plan.total_steps,
              plan.schedule.warmup_steps);
  }
  return plan;
}

Json describe_plan(const Plan& plan, const RunConfig& config, const TrainingTask& task,
                   const TrainingData& data, const Hardware& hardware) {
  const int64_t batch = config.train.global_batch;
  const int ranks = plan.ranks;
  const Model& model = task.model();
  Json description{
      {"model", config.task.preset},
      {"layers", model.shape().layers},
      {"heads", model.shape().heads},
      {"width", model.shape().width},
      {"parameters", model.parameters().count()},
      {"frozen_parameters", model.parameters().frozen_count()},
      {"encoding", config.encoding.name},
      {"encoding_parameters", model.parameters().count("encoding.")},
      {"samples", plan.samples},
      {"steps", plan.total_steps},
      {"global_batch", batch},
      {"tokens_per_step", batch * model.tokens_per_sample()},
      {"epochs", static_cast<double>(plan.total_steps * batch) / static_cast<double>(plan.samples)},
      {"lr", config.optimizer.lr},
      {"schedule", plan.schedule.name},
      {"warmup_steps", plan.schedule.warmup_steps},
      {"final_lr", config.optimizer.lr * plan.schedule.factor(plan.total_steps, plan.total_steps)},
      {"micro_batch", plan.micro_batch},
      {"micro_batches", divide_up(divide_up(batch, ranks), plan.micro_batch)},
      {"ranks", ranks},
      {"device", hardware.name},
      {"precision", hardware.precision_name()},
      {"threads", hardware.threads},
      {"exact", config.parallel.exact},
      {"shard", config.parallel.shard}};
  description.update(describe_memory(plan.memory));
  description.update(task.describe());
  if (task.evaluator() != nullptr) {
    const std::string split = evaluation_split(config, data.splits);
    description["eval_split"] = split;
    description["data"] = fmt::format("{} of {}", description["data"].get<std::string>(), split);
  }
  return description;
}

std::string plan_text(const Json& description) {
  const auto text = [&](const char* field) { return description.at(field).get<std::string>(); };
  const auto whole = [&](const char* field) { return description.at(field).get<int64_t>(); };
  const auto count = [&](const char* field) { return format_count(description.at(field)); };
  const auto bytes = [&](const char* field) { return format_bytes(description.at(field)); };
  return fmt::format(
             "model   {} with {}: layers {}, heads {}, width {}, {} parameters{}\n", text("model"),
             text("encoding"), whole("layers"), whole("heads"), whole("width"), count("parameters"),
             whole("frozen_parameters") > 0 ? ", " + count("frozen_parameters") + " frozen" : "") +
         fmt::format("data    {} {}\n", count("samples"), text("data")) +
         fmt::format("steps   {} of {} samples ({} tokens), {:.2f} epochs\n", whole("steps"),
                     whole("global_batch"), count("tokens_per_step"),
                     description.at("epochs").get<double>()) +
         fmt::format("lr      {:g}, after {} steps of warm-up; {}, to {:.3g} at the last step\n",
                     description.at("lr").get<double>(), whole("warmup_steps"), text("schedule"),
                     description.at("final_lr").get<double>()) +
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
         fmt::format("        {}: loaded batches {}, a checkpoint's snapshot {}, the program {}\n",
                     text("device") == "CPU" ? "and within that" : "and on the host",
                     bytes("batch_bytes"), bytes("snapshot_bytes"), bytes("program_bytes")) +
         fmt::format("start   {}", text("start"));
}

}  // namespace phasor
