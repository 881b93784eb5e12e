#include "launch/trainer/training_job.h"

#include <set>

#include "datasets/loader/loader.h"
#include "launch/trainer/config/inherit.h"
#include "launch/trainer/config/plugins.h"
#include "launch/trainer/cooldown.h"
#include "launch/trainer/encoding_record.h"
#include "launch/trainer/evaluation_callback.h"
#include "launch/trainer/launch_checks.h"
#include "platform/core/arithmetic.h"
#include "platform/core/error.h"
#include "platform/core/input_file.h"
#include "platform/core/log.h"
#include "platform/distributed/abandon.h"
#include "platform/train/graphed_objective.h"

namespace phasor {
namespace {

/// The fields of a checkpoint's state that results.json repeats.
Json results_from(const Json& state) {
  Json results = Json::object();
  for (const char* field : {"loss", "eval", "eval_step", "best"}) {
    if (state.contains(field)) results[field] = state[field];
  }
  return results;
}

}  // namespace

TrainingJob::TrainingJob(const RunConfig& config, JobOptions options, Communicator ranks,
                         Watchdog::Alarm alarm)
    : options_(std::move(options)),
      ranks_(std::move(ranks)),
      watchdog_(ranks_, config.parallel.timeout_seconds, std::move(alarm)),
      interruption_({options_.run, config.train.max_minutes, ranks_}, options_.outside_stop,
                    ranks_),
      setup_(config, options_, ranks_),
      store_(options_.run / "checkpoints",
             {config.checkpoint.keep_last, config.checkpoint.keep_best,
              config.stability.max_rollbacks > 0}) {
  if (!options_.run.empty()) claim_folder();
  if (!options_.dry_run) allocate();
  load_start();
}

void TrainingJob::claim_folder() {
  ranks_.on_root([&] {
    check_run_folder(options_.run);
    if (!options_.dry_run) lock_ = lock_run(options_.run, setup_.config.parallel.timeout_seconds);
    finished_ = read_finished_results(options_.run);
    if (!finished_.is_null() && store_.list().empty()) {
      fail("--out {}: holds a finished run without a checkpoint; choose another folder",
           options_.run);
    }
  });
  finished_ = Json::parse(ranks_.broadcast(dump_json(finished_)));
  if (!finished_.is_null() && finished_["step"] != setup_.plan.total_steps) finished_ = nullptr;
  if (!options_.dry_run) require_shared_folder(options_.run, ranks_);
}

void TrainingJob::allocate() {
  const Hardware& hardware = setup_.hardware;
  options_.devices->prepare(setup_.config.device, hardware, setup_.config.parallel.timeout_seconds,
                            ranks_);
  const Mesh mesh = options_.devices->mesh(hardware.device, setup_.config.parallel, ranks_);
  collective_ = mesh.all;
  setup_.model().set_context(mesh.context);
  ParameterStore& parameters = setup_.model().parameters();
  ranks_.together([&] {
    parameters.allocate(hardware.device, hardware.precision, mesh.sharding);
    const OptimizerOptions& options = setup_.config.optimizer;
    optimizer_ = std::make_unique<Optimizer>(
        options, parameters, group_parameters(parameters, options, [&](const Parameter& parameter) {
          return setup_.model().lr_scale_of(parameter, options.layer_decay);
        }));
  });
}

// What a job has logged or concluded is a result, also without a checkpoint.
void TrainingJob::check_starting_over() const {
  const fs::path& run = options_.run;
  if (run.empty() || !fs::exists(run / "run.json")) return;
  if (size_of_file(run / kMetricsFile).value_or(0) > 0 || !read_results(run).is_null())
    check_same_run(setup_, run, options_.allow_changed_plugins);
  log::warn("{} was started before but has no checkpoint, so it starts over", run);
}

void TrainingJob::load_start(int64_t last_step) {
  const auto load = [&](const fs::path& own) {
    start_ = choose_start({setup_, own, options_.fork, options_.allow_changed_plugins});
    if (optimizer_)
      restore(start_, setup_.config.task.seed, setup_.model().parameters(), *optimizer_);
  };
  const bool resumes = !options_.run.empty() &&
                       store_.load_newest(load, ranks_, /*set_aside=*/!options_.dry_run, last_step);
  if (!resumes) {
    ranks_.on_root([&] { check_starting_over(); });
    ranks_.together([&] { load({}); });
    require_same("a start from step", std::to_string(start_.progress.step),
                 "the run that it comes from has just saved; try again", ranks_);
  }
  if (optimizer_) setup_.model().parameters().refresh_compute_weights();
}

void TrainingJob::load_initial_weights() {
  const Json before = start_.state;
  ranks_.together([&] {
    start_ = choose_start({setup_});
    for (const auto& [group, pieces] : optimizer_->state()) {
      for (const auto& [name, piece] : pieces) piece.values.zero_();
    }
    restore(start_, setup_.config.task.seed, setup_.model().parameters(), *optimizer_);
    for (const char* origin : {"init", "parts"}) {
      if (member_or_null(start_.state, origin) != member_or_null(before, origin))
        fail("{} cannot roll back to its start, since its initial weights have changed",
             options_.run);
    }
  });
  setup_.model().parameters().refresh_compute_weights();
}

Schedule TrainingJob::schedule() const {
  Schedule schedule = setup_.plan.schedule;
  schedule.handover = handover_in(start_.state);
  return schedule;
}

Json TrainingJob::plan() const {
  Plan plan = setup_.plan;
  plan.schedule = schedule();
  Json description = describe_plan(plan, setup_.config, *setup_.task, setup_.data, setup_.hardware);
  if (!setup_.advice.is_null()) description["advice"] = setup_.advice;
  description["start"] = start_.describe();
  description["start_step"] = start_.progress.step;
  return description;
}

CheckpointCallback TrainingJob::checkpoint_callback(Saver& saver, const Stability& stability) {
  const RunConfig& config = setup_.config;
  const ParameterStore& parameters = setup_.model().parameters();
  Checkpoint contents{.state = start_.state, .shapes = parameters.shapes()};
  setup_.task->label(contents);
  contents.state["data_fingerprint"] = setup_.data.fingerprint;
  contents.state["total_steps"] = setup_.plan.total_steps;
  record_plugins(config, contents);
  contents.state["arithmetic"] = arithmetic_of(setup_.hardware);
  contents.pieces["model"] = parameters.pieces(parameters.master());
  contents.pieces.merge(optimizer_->state());
  contents.frozen = parameters.saved_frozen_pieces();
  contents.frozen_is_sharded = parameters.gathers() != nullptr;
  if (optimizer_->has_ema()) contents.frozen_groups.emplace_back(kEmaGroup);
  contents.files["config.toml"] = setup_.recorded.to_toml();
  CheckpointOptions options = config.checkpoint;
  options.background = setup_.plan.memory.snapshot_bytes > 0;
  if (options.background) saver.reserve(contents);
  // Longer runs can go on from where this one starts to cool down.
  const Schedule& planned = setup_.plan.schedule;
  const bool is_stable_run = planned.is_wsd() && !planned.has_stable_run() && options.final;
  return {{options, config.kind().best_metric, saver, interruption_, stability, monitor_.get(),
           options_.run, is_stable_run ? planned.stable_until(setup_.plan.total_steps) : 0},
          contents,
          start_.progress.step,
          ranks_};
}

void TrainingJob::record_start() {
  const std::vector<std::string> hosts = ranks_.all_gather(host_name());
  ranks_.on_root([&] {
    Json facts{{"data_fingerprint", setup_.data.fingerprint},
               {"hosts", std::set(hosts.begin(), hosts.end())},
               {"plugins", plugin_checksums(setup_.config)},
               {"former_defaults", setup_.config.former_defaults},
               {"plan", plan()}};
    for (const char* origin : {"fork", "init", "parts", "stable_run"}) {
      if (start_.state.contains(origin)) facts[origin] = start_.state[origin];
    }
    record_job(options_.run, facts, setup_.recorded.to_toml());
    record_encoding(options_.run, setup_.model());
    if (start_.kind == Start::Kind::Cooldown)
      copy_stable_metrics(start_.folder, start_.progress.step,
                          evaluation_split(setup_.config, setup_.data.splits), options_.run);
  });
}

void TrainingJob::open_logs() {
  ranks_.on_root([&] {
    const Json own = setup_.task->describe();
    monitor_.reset();
    monitor_ = std::make_unique<Monitor>(MonitorOptions{
        .run = options_.run,
        .resumed_step = start_.kind == Start::Kind::Resume || start_.kind == Start::Kind::Cooldown
                            ? start_.progress.step
                            : 0,
        .log_every = setup_.config.log.every,
        .flops_per_token = setup_.model().flops_per_token(),
        .peak_flops = setup_.hardware.peak_flops * ranks_.size(),
        .unit = SpeedUnit{own.value("unit", "tokens"),
                          own.contains("unit") ? setup_.model().tokens_per_sample() : 1}});
  });
}

TrainingResult TrainingJob::run_steps(CheckpointCallback& checkpoints, Stability& stability,
                                      Gradients& gradients, const ProfileRequest& profile) {
  const RunProgress first = start_.progress;
  const std::shared_ptr<SampleSource> samples = setup_.task->precompute(
      setup_.data, {setup_.hardware, ranks_, [&] { return interruption_.requested(); }});
  if (!samples) return {Outcome::Stopped, {.step = first.step, .position = first.position}};
  EvaluationCallback evaluation(setup_, *optimizer_, checkpoints, ranks_);
  if (const Verdict owed = evaluation.catch_up(first); owed != Verdict::Continue) {
    return {owed == Verdict::Stop ? Outcome::Stopped : Outcome::Diverged,
            {.step = first.step, .position = first.position}};
  }
  const RunConfig& config = setup_.config;
  const std::unique_ptr<Objective> objective = setup_.task->objective();
  objective->join(*collective_);
  LoaderOptions loading = loader_options(setup_.plan, config, setup_.data);
  const Lockstep lockstep = setup_.model().lockstep();
  loading.rank = lockstep.data_rank(ranks_);
  loading.first_position = first.position;
  loading.device = setup_.hardware.device;
  loading.gaps = gaps_of(stability.state());
  Loader loader(samples, loading);
  const bool on_gpu = setup_.hardware.device.is_cuda();
  if (config.parallel.graphs && !on_gpu) log::warn("train.graphs has no effect on a CPU");
  GraphedObjective graphed(*objective, setup_.model().parameters(), gradients);
  TrainLoop training{.objective = config.parallel.graphs && on_gpu ? graphed : *objective,
                     .batches = loader,
                     .gradients = gradients,
                     .optimizer = *optimizer_,
                     .schedule = schedule(),
                     .total_steps = setup_.plan.total_steps,
                     .lockstep = lockstep};
  if (monitor_) training.observers.push_back(monitor_.get());
  Profiler profiler(profile, options_.run, start_.progress.step, training.total_steps,
                    setup_.hardware.device, ranks_);
  training.looks_ahead = on_gpu && profiler.lies_inside(first.step, training.total_steps);
  training.observers.push_back(&profiler);
  training.observers.push_back(&stability);
  training.observers.push_back(&evaluation);
  training.observers.push_back(&checkpoints);
  TrainingResult result = phasor::train(training, start_.progress, ranks_);
  setup_.model().parameters().await_all();
  if (result.outcome == Outcome::Failed) {
    checkpoints.rescue({result.last.step, result.last.position, result.last.skips});
    std::rethrow_exception(result.failure);
  }
  profiler.finish();
  return result;
}

bool TrainingJob::roll_back(const Stability& stability, const StepReport& diverged) {
  const std::optional<Rollback> rollback =
      stability.rollback_from(diverged.step, diverged.position, setup_.config.train.global_batch);
  if (!rollback) return false;
  bool has_healthy = false;
  ranks_.on_root([&] {
    has_healthy =
        store_.latest([&](int64_t step) { return step <= rollback->back_to; }).has_value();
  });
  has_healthy = ranks_.all_reduce_max(has_healthy ? 1 : 0) > 0;
  if (!has_healthy && (start_.state.contains("fork") || start_.state.contains("stable_run")))
    return false;
  log::end_progress();
  log::warn(
      "step {}: the run has diverged, so it rolls back to step {} and passes over the {} samples "
      "in between ({} of at most {} rollbacks)",
      diverged.step, rollback->back_to, rollback->samples, stability.state().rollbacks.size() + 1,
      setup_.config.stability.max_rollbacks);
  has_healthy ? load_start(rollback->back_to) : load_initial_weights();
  // The steps from that checkpoint to `back_to` are taken again, as they were.
  StabilityState state = stability_in(start_.state, start_.progress.step);
  state.safe_step = rollback->back_to;
  state.rollbacks = stability.state().rollbacks;
  state.rollbacks.push_back(*rollback);
  start_.state["stability"] = state;
  return true;
}

Json TrainingJob::finish(const TrainingResult& result, const Stability& stability, Json results) {
  log::end_progress();
  const auto& [outcome, last, failure] = result;
  const auto most = [&](uint64_t bytes) {
    return ranks_.all_reduce_max(static_cast<int64_t>(bytes));
  };
  results.update({{"status", outcome == Outcome::Done      ? "done"
                             : outcome == Outcome::Stopped ? "stopped"
                                                           : "diverged"},
                  {"step", last.step},
                  {"samples", last.position},
                  {"encoding", setup_.config.encoding.name},
                  {"seed", setup_.config.task.seed},
                  {"parameters", setup_.model().parameters().count()},
                  {"peak_memory_bytes", most(peak_memory_bytes(setup_.hardware.device))},
                  {"peak_tensor_bytes", most(peak_tensor_bytes(setup_.hardware.device))},
                  {"skipped_steps", stability.state().skipped_steps},
                  {"rollbacks", stability.state().rollbacks}});
  const bool has_diverged = outcome == Outcome::Diverged;
  if (has_diverged || stability.is_in_spike(last.step))
    results["last_healthy_step"] = stability.state().last_healthy_step;
  if (has_diverged && last.step > start_.progress.step) results["loss"] = last.loss;
  if (outcome == Outcome::Stopped) results["reason"] = interruption_.reason();
  const auto usable = [&](int64_t step) {
    return !has_diverged || stability.state().vouches_for(step);
  };
  ranks_.on_root([&] {
    if (const auto latest = store_.latest(usable))
      results["checkpoint"] = (fs::path("checkpoints") / latest->filename()).string();
    monitor_->sync();
    record_encoding(options_.run, setup_.model());
    write_json(options_.run / "results.json", results);
    interruption_.acknowledge();
    if (outcome != Outcome::Stopped) note_for_job_script("progress");
  });
  return results;
}

Json TrainingJob::train(const ProfileRequest& profile) {
  const RunConfig& config = setup_.config;
  const int64_t total_steps = setup_.plan.total_steps;
  const bool lacks_final = config.checkpoint.final && start_.progress.step < total_steps;
  if (!finished_.is_null() && !lacks_final) {
    log::info("{} has finished its {} steps", options_.run, total_steps);
    return finished_;
  }
  ParameterStore& parameters = setup_.model().parameters();
  // Packing by length never makes more of an exact run's.
  const int64_t micro_batches = divide_up(config.train.global_batch, setup_.plan.micro_batch);
  Gradients gradients(parameters, collective_, config.parallel.gradients(micro_batches));
  Saver saver(store_, ranks_, parameters.shards(), [] { note_for_job_script("progress"); });
  record_start();
  // A fork saves at once, so that it does not depend on the run that it came from.
  const bool saves_first = start_.continues_another() ||
                           (start_.kind != Start::Kind::Resume &&
                            (config.checkpoint.initial || config.stability.max_rollbacks > 0));
  for (bool has_rolled_back = false;; has_rolled_back = true) {
    const RunProgress first = start_.progress;
    open_logs();
    Stability stability(config.stability, stability_in(start_.state, first.step));
    CheckpointCallback checkpoints = checkpoint_callback(saver, stability);
    if (saves_first || has_rolled_back) checkpoints.save(first);
    // A job that is killed before this resumes from one of them, and rolls back the same way again.
    if (has_rolled_back) ranks_.on_root([&] { store_.remove_after(first.step); });

    const TrainingResult result =
        run_steps(checkpoints, stability, gradients, has_rolled_back ? ProfileRequest() : profile);
    saver.finish();
    if (result.outcome == Outcome::Diverged && roll_back(stability, result.last)) continue;
    Json results = results_from(checkpoints.state());
    const BlockGathers* gathers = parameters.gathers();
    results["state_bytes"] = {{"weights", parameters.weight_bytes()},
                              {"gathered", gathers != nullptr ? gathers->peak_bytes() : 0},
                              {"optimizer", optimizer_->bytes()},
                              {"gradients", gradients.kept_bytes()},
                              {"in_flight", gradients.peak_passing_bytes()}};
    return finish(result, stability, results);
  }
}

void end_lost_job(const std::string& message) {
  abandon_job(
      message +
      ". The job ends (train.timeout_seconds); the same command resumes from the last checkpoint");
}

}  // namespace phasor
