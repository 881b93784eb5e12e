#include "launch/run/training_job.h"

#include <set>

#include "datasets/loader/loader.h"
#include "launch/run/kernels.h"
#include "launch/tasks/text_evaluation.h"
#include "launch/tasks/text_task.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

TrainingJob::TrainingJob(const RunConfig& config, JobOptions options, Communicator ranks)
    : config_(config),
      options_(std::move(options)),
      ranks_(std::move(ranks)),
      store_(options_.run / "checkpoints",
             {config.checkpoint.keep_last, config.checkpoint.keep_best,
              config.checkpoint.milestone_every}) {
  config.check_for_training();
  hardware_ = set_up_hardware(config.device, config.config, ranks_);
  ranks_.together([&] {
    data_ = std::make_unique<TextDataset>(config.task.data_path);
    model_ = std::make_unique<Gpt2>(config.model, data_->vocabulary_size(),
                                    Layout::text(config.task.sequence_length), config.encoding,
                                    config.config);
    plan_ = make_plan(config, *data_, *model_, hardware_, ranks_.size());
  });
  // With data on each host's own disk, one path may name different things.
  const std::vector<std::string> fingerprints = ranks_.gather(data_->fingerprint());
  if (std::set(fingerprints.begin(), fingerprints.end()).size() > 1) {
    config.config.refuse("data.path", "holds different data on different hosts");
  }
  const fs::path own = own_checkpoint();
  ranks_.together([&] {
    start_ =
        choose_start({config, *data_, model_->parameters(), plan_.total_steps, own, options_.fork});
  });
}

fs::path TrainingJob::own_checkpoint() {
  std::string found;
  ranks_.on_root([&] {
    if (options_.run.empty()) return;
    check_run_folder(options_.run);
    if (!options_.dry_run) lock_ = std::make_unique<RunLock>(options_.run);
    found = (options_.dry_run ? store_.latest() : store_.latest_intact()).value_or("");
    const fs::path results = options_.run / "results.json";
    if (found.empty() && fs::exists(results) && read_json(results)["status"] == "done") {
      fail("--out {}: holds a finished run without a checkpoint; choose another folder",
           options_.run);
    }
  });
  return ranks_.broadcast(found);
}

Json TrainingJob::plan() const {
  Json description = describe_plan(plan_, config_, *model_, hardware_, ranks_.size());
  description["start"] = start_.describe();
  description["start_step"] = start_.progress.step;
  return description;
}

Checkpoint TrainingJob::checkpoint_contents(const Optimizer& optimizer) const {
  const ParameterStore& parameters = model_->parameters();
  Checkpoint contents{.state = start_.state};
  contents.state["vocabulary"] = model_->vocabulary();
  contents.state["data_fingerprint"] = data_->fingerprint();
  contents.state["total_steps"] = plan_.total_steps;
  contents.groups["model"] = parameters.views(parameters.master());
  for (const auto& [group, flat] : optimizer.state()) {
    contents.groups[group] = parameters.views(flat);
  }
  contents.files["config.toml"] = config_.config.to_toml();
  if (std::string tokenizer = data_->tokenizer_definition(); !tokenizer.empty()) {
    contents.files["tokenizer.json"] = std::move(tokenizer);
  }
  return contents;
}

Json TrainingJob::evaluate() const {
  const int64_t length = config_.task.sequence_length;
  TextEvaluation evaluation{config_.eval.lengths, plan_.eval_tokens, plan_.micro_batch * length};
  evaluation.lengths.push_back(length);
  return evaluate_text(*model_, *data_, evaluation, ranks_);
}

void TrainingJob::open_logs() {
  const std::vector<std::string> hosts = ranks_.gather(host_name());
  ranks_.on_root([&] {
    record_job(options_.run,
               {{"data_fingerprint", data_->fingerprint()},
                {"hosts", std::set(hosts.begin(), hosts.end())},
                {"plan", plan()}},
               config_.config.to_toml());
    monitor_ = std::make_unique<Monitor>(MonitorOptions{
        .run = options_.run,
        .resumed_step = start_.kind == Start::Kind::Resume ? start_.progress.step : 0,
        .log_every = config_.log.every,
        .flops_per_token = model_->flops_per_token(),
        .peak_flops = hardware_.peak_flops * ranks_.size()});
  });
}

Json TrainingJob::finish(std::string_view status, Progress progress, const Json& state) {
  log::end_progress();
  Json results{{"status", status},
               {"step", progress.step},
               {"samples", progress.position},
               {"encoding", config_.encoding.name},
               {"seed", config_.task.seed},
               {"parameters", model_->parameters().count()},
               {"peak_memory_bytes", peak_memory_bytes(hardware_.device)}};
  for (const char* field : {"loss", "eval", "eval_step", "best"}) {
    if (state.contains(field)) results[field] = state[field];
  }
  ranks_.on_root([&] {
    if (const auto latest = store_.latest()) {
      results["checkpoint"] = (fs::path("checkpoints") / latest->filename()).string();
    }
    if (monitor_) monitor_->sync();
    write_json(options_.run / "results.json", results);
  });
  return results;
}

Json TrainingJob::train() {
  if (start_.progress.step == plan_.total_steps) {
    log::info("{} has finished its {} steps", options_.run, plan_.total_steps);
    const fs::path results = options_.run / "results.json";
    const bool written = ranks_.broadcast(fs::exists(results) ? "yes" : "") == "yes";
    return written ? read_json(results) : finish("done", start_.progress, start_.state);
  }
  choose_kernels(config_.device, hardware_, ranks_);
  ParameterStore& parameters = model_->parameters();
  parameters.allocate(hardware_.device, hardware_.precision);
  Optimizer optimizer(config_.optimizer, parameters);
  const auto seed = static_cast<uint64_t>(config_.task.seed);
  ranks_.together([&] { restore(start_, seed, parameters, optimizer); });
  Gradients gradients(parameters, make_collective(ranks_, hardware_.device));

  open_logs();
  Keeper::Parts parts{
      config_.checkpoint, config_.eval.every, nullptr, checkpoint_contents(optimizer), store_,
      monitor_.get()};
  if (plan_.eval_tokens > 0) parts.evaluate = [this] { return evaluate(); };
  Keeper keeper(parts, ranks_);
  // A fork saves at once, so that it does not depend on the run that it came from.
  if (start_.kind == Start::Kind::Fork ||
      (start_.kind != Start::Kind::Resume && config_.checkpoint.initial)) {
    keeper.save(start_.progress);
  }

  TextTask task(*model_, config_.model.dropout, seed);
  Loader loader(data_->training_windows(config_.task.sequence_length),
                {.seed = seed,
                 .shuffle = config_.train.shuffle,
                 .global_batch = config_.train.global_batch,
                 .micro_batch = plan_.micro_batch,
                 .rank = ranks_.rank(),
                 .ranks = ranks_.size(),
                 .first_position = start_.progress.position,
                 .workers = static_cast<int>(config_.train.workers),
                 .device = hardware_.device});
  Training training{task, loader, gradients, optimizer, config_.schedule, plan_.total_steps};
  if (monitor_) training.observers.push_back(monitor_.get());
  training.observers.push_back(&keeper);

  const auto [outcome, last] = phasor::train(training, start_.progress, ranks_);
  const bool diverged = outcome == Outcome::Diverged || keeper.found_broken_weights();
  Json state = keeper.state();
  state["loss"] = last.loss;
  return finish(diverged                   ? "diverged"
                : outcome == Outcome::Done ? "done"
                                           : "stopped",
                {last.step, last.position}, state);
}

}  // namespace phasor
