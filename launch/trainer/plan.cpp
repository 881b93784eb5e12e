#include "launch/trainer/plan.h"

#include <cmath>

#include "encodings/core/attend_split.h"
#include "launch/trainer/fitting.h"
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

/// The line on what several ranks share.
std::string sharing_text(const Json& description) {
  const auto whole = [&](const char* field) { return description.at(field).get<int64_t>(); };
  if (whole("ranks") == 1) return "";
  std::string text = "        ";
  if (const int64_t shards = whole("shard_ranks"); shards > 1) {
    text += fmt::format("shards {}{}; ", description.at("shard").get<std::string>(),
                        shards < whole("ranks") ? fmt::format(" in groups of {}", shards) : "");
  }
  if (whole("context_ranks") > 1)
    text += fmt::format("splits each sample over {} ranks; ", whole("context_ranks"));
  return text + fmt::format("sends {} a step\n", format_bytes(description.at("exchange_bytes")));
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

LoaderOptions loader_options(const Plan& plan, const RunConfig& config, const TrainingData& data) {
  return {.seed = static_cast<uint64_t>(config.task.seed),
          .shuffle = config.train.shuffle,
          .shuffle_block = config.train.shuffle_block,
          .repeats = data.repeats,
          .global_batch = config.train.global_batch,
          .micro_batch = plan.micro_batch,
          .fixed_micro_batches = config.parallel.exact,
          .token_budget = plan.token_budget,
          .ranks = config.parallel.data_ranks(plan.ranks),
          .workers = config.train.worker_count()};
}

void check_parallel(const RunConfig& config, const Model& model, int ranks) {
  if (config.parallel.context_ranks > 1) {
    if (const auto reason = model.refuses_context())
      config.config.refuse("train.context_ranks", "cannot be used: " + *reason);
  }
  config.parallel.check_ranks(config.config, ranks);
}

std::optional<Packing> packing_for(const RunConfig& config, const TrainingTask& task,
                                   const Hardware& hardware, int ranks, int64_t micro_batch) {
  if (config.former_defaults.contains(kNoTokenBudget)) return std::nullopt;
  const ParallelOptions& parallel = config.parallel;
  const int64_t share =
      divide_up(config.train.global_batch,
                parallel.exact ? kRanksOfFixedMicroBatches : parallel.data_ranks(ranks));
  return task.packing(hardware, micro_batch, share, parallel.activation_checkpointing);
}

uint64_t exchange_bytes(const RunConfig& config, const TrainingTask& task, const Hardware& hardware,
                        int ranks, int64_t accumulation_steps) {
  const Model& model = task.model();
  const int64_t share = divide_up(config.train.global_batch, config.parallel.data_ranks(ranks));
  return std::llround(predict_exchange_bytes(model.parameters(), hardware.precision,
                                             config.parallel, ranks, accumulation_steps) +
                      (static_cast<double>(share) * task.tokens_per_sample() *
                       split_bytes_per_token(model.encoding(), model.shape(), hardware)));
}

Plan make_plan(const RunConfig& config, const TrainingTask& task, const TrainingData& data,
               const Hardware& hardware, int ranks, const EarlierChoices& earlier) {
  const int64_t batch = config.train.global_batch;
  check_parallel(config, task.model(), ranks);
  const int data_ranks = config.parallel.data_ranks(ranks);
  Plan plan{.ranks = ranks, .samples = data.samples->size()};
  const auto steps = [&](const char* key, double epochs, int64_t otherwise) {
    return epochs > 0 ? steps_in(key, epochs, config, plan.samples) : otherwise;
  };
  plan.total_steps =
      steps("train.epochs", config.train.epochs.value_or(0), config.train.steps.value_or(0));
  plan.schedule = schedule_in_steps(config, plan.total_steps, plan.samples);
  plan.eval_every = steps("eval.every_epochs", config.eval.every_epochs, config.eval.every);
  const int64_t wanted = config.train.micro_batch > 0 ? config.train.micro_batch
                         : earlier.micro_batch > 0    ? earlier.micro_batch
                                                      : task.default_micro_batch(hardware);
  plan.micro_batch =
      std::clamp<int64_t>(wanted, 1, config.parallel.exact ? batch : divide_up(batch, data_ranks));
  task.check_division(plan.micro_batch, ranks);
  const std::optional<Packing> packing =
      packing_for(config, task, hardware, ranks, plan.micro_batch);
  if (packing) plan.token_budget = earlier.token_budget.value_or(packing->token_budget);
  plan.memory = with_state_memory(
      plan_pass_memory(config, task, data.sample_bytes, packing ? packing->activation_bytes : 0,
                       hardware, ranks, plan.micro_batch),
      config, task.model(), hardware, ranks,
      config.checkpoint.background && saves_often(plan, config, task));
  int64_t micro_batches = 0;
  for (const auto& own :
       divide_global_batch(*data.samples, loader_options(plan, config, data), 0)) {
    micro_batches += std::ssize(own);
    plan.accumulation_steps = std::max(plan.accumulation_steps, std::ssize(own));
  }
  plan.exchange_bytes = exchange_bytes(config, task, hardware, ranks, plan.accumulation_steps);
  if (config.parallel.exact && micro_batches < data_ranks) {
    log::warn(
        "train.exact cuts the batch into {} micro-batches, which leaves some of the {} ranks "
        "idle",
        micro_batches, ranks);
  }
  if (plan.schedule.warmup_steps > plan.total_steps) {
    log::warn("the run ends at step {}, before its warm-up of {} steps does", plan.total_steps,
              plan.schedule.warmup_steps);
  }
  // No refusal, since one config serves all arms of a comparison.
  if ((config.optimizer.encoding_lr || config.optimizer.encoding_weight_decay) &&
      task.model().parameters().count("encoding.") == 0) {
    log::info("{} has no parameters for optimizer.encoding_lr or encoding_weight_decay",
              config.encoding.name);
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
      {"tokens_per_step", std::llround(static_cast<double>(batch) * task.tokens_per_sample())},
      {"epochs", static_cast<double>(plan.total_steps * batch) / static_cast<double>(plan.samples)},
      {"lr", config.optimizer.lr},
      {"schedule", plan.schedule.name},
      {"warmup_steps", plan.schedule.warmup_steps},
      {"final_lr", config.optimizer.lr * plan.schedule.factor(plan.total_steps, plan.total_steps)},
      {"micro_batch", plan.micro_batch},
      {"micro_batches", plan.accumulation_steps},
      {"ranks", ranks},
      {"device", hardware.name},
      {"precision", hardware.precision_name()},
      {"threads", hardware.threads},
      {"workers", config.train.worker_count()},
      {"exact", config.parallel.exact},
      {"shard", config.parallel.shard},
      {"shard_ranks", config.parallel.shards(ranks)},
      {"context_ranks", config.parallel.context_ranks},
      {"exchange_bytes", plan.exchange_bytes}};
  if (plan.schedule.is_wsd())
    description["stable_until"] = plan.schedule.stable_until(plan.total_steps);
  if (plan.token_budget) description["token_budget"] = *plan.token_budget;
  if (const std::optional<CachePlan> cache = task.cache(hardware)) {
    description["feature_cache"] = cache->folder.string();
    description["feature_cache_bytes"] = cache->bytes;
  }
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
  // Where packing saves no accumulation step, it may go by the number of samples.
  const bool is_packed = whole("micro_batches") <
                         divide_up(whole("global_batch"),
                                   whole("ranks") / whole("context_ranks") * whole("micro_batch"));
  const std::string micro_batch = is_packed
                                      ? fmt::format("up to {} tokens (the memory of {} samples)",
                                                    whole("token_budget"), whole("micro_batch"))
                                      : std::to_string(whole("micro_batch"));
  const std::string schedule =
      text("schedule") + (description.contains("stable_until")
                              ? fmt::format(", cooling down after step {}", whole("stable_until"))
                              : "");
  const std::string cache = description.contains("feature_cache")
                                ? fmt::format("cache   {} of features in {}\n",
                                              bytes("feature_cache_bytes"), text("feature_cache"))
                                : "";
  return fmt::format(
             "model   {} with {}: layers {}, heads {}, width {}, {} parameters{}\n", text("model"),
             text("encoding"), whole("layers"), whole("heads"), whole("width"), count("parameters"),
             whole("frozen_parameters") > 0 ? ", " + count("frozen_parameters") + " frozen" : "") +
         fmt::format("data    {} {}\n", count("samples"), text("data")) +
         fmt::format("steps   {} of {} samples ({} tokens), {:.2f} epochs\n", whole("steps"),
                     whole("global_batch"), count("tokens_per_step"),
                     description.at("epochs").get<double>()) +
         fmt::format("lr      {:g}, after {} steps of warm-up; {}, to {:.3g} at the last step\n",
                     description.at("lr").get<double>(), whole("warmup_steps"), schedule,
                     description.at("final_lr").get<double>()) +
         fmt::format("ranks   {} on {}, {}; each has threads {}, micro-batches {} x {}{}\n",
                     whole("ranks"), text("device"), text("precision"), whole("threads"),
                     whole("micro_batches"), micro_batch,
                     description.at("exact") == true ? "; exact" : "") +
         sharing_text(description) +
         fmt::format(
             "memory  about {} per rank: weights {}{}, optimizer {}, gradients {} + {} in flight, "
             "activations {}\n",
             bytes("memory_bytes"), bytes("weight_bytes"),
             whole("gathered_bytes") > 0 ? " + " + bytes("gathered_bytes") + " gathered" : "",
             bytes("optimizer_bytes"), bytes("gradient_bytes"), bytes("in_flight_bytes"),
             bytes("activation_bytes")) +
         fmt::format("        {}: loaded batches {}, a checkpoint's snapshot {}, the program {}\n",
                     text("device") == "CPU" ? "and within that" : "and on the host",
                     bytes("batch_bytes"), bytes("snapshot_bytes"), bytes("program_bytes")) +
         cache + fmt::format("start   {}", text("start")) +
         (description.contains("advice") ? advice_text(description["advice"]) : "");
}

}  // namespace phasor
