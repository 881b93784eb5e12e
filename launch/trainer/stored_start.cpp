#include "launch/trainer/stored_start.h"

#include <fmt/ranges.h>

#include "launch/trainer/config/plugins.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

std::vector<std::string> defining_changes(const JobSetup& now, const RunConfig& before,
                                          const std::string& fingerprint_before) {
  std::vector<std::string> lines =
      now.recorded.changes(before.config, [](const Key& key) { return !key.changeable; });
  if (fingerprint_before != now.data.fingerprint) {
    lines.push_back(fmt::format("data: fingerprint {} -> {} ({})", fingerprint_before,
                                now.data.fingerprint, fmt::join(now.config.task.data_paths, ", ")));
  }
  return lines;
}

StoredStart::StoredStart(const fs::path& path)
    : folder(usable_checkpoint(path)),
      reader(folder),
      checkpoint(read_checkpoint(folder, {})),
      config(earlier_config(stored_settings(checkpoint, folder), folder / "config.toml",
                            checkpoint.state)) {}

RunProgress StoredStart::progress() const {
  return {checkpoint.step, checkpoint.state.value("position", int64_t{0}),
          checkpoint.state.value("skips", int64_t{0})};
}

Json StoredStart::origin() const {
  return {{"checkpoint", fs::absolute(folder).string()},
          {"checksum", checkpoint_checksum(folder)},
          {"step", checkpoint.step}};
}

void StoredStart::list_changes(const RunConfig& now) const {
  for (const std::string& change : now.config.changes(config.config, [](const Key& key) {
         return !key.initialises && !key.name.starts_with("tower.") &&
                (key.name.starts_with("encoding.") || (key.follows_weights && !key.changeable));
       })) {
    log::warn("{} changes what the weights of {} compute", change, folder);
  }
}

std::optional<int64_t> StoredStart::stable_after(const JobSetup& job) const {
  const Schedule schedule = schedule_in_steps(config, planned_steps(), job.plan.samples);
  if (checkpoint.step > schedule.stable_until(planned_steps())) return std::nullopt;
  const Json& earlier = member_or_null(checkpoint.state, "handover");
  if (earlier.is_null()) return schedule.warmup_steps;
  if (!earlier.contains("stable_after")) return std::nullopt;
  return earlier["stable_after"].get<int64_t>();
}

Json StoredStart::handover(const JobSetup& job) const {
  const int64_t planned = planned_steps();
  const auto is_schedule = [](const Key& key) {
    return key.name.starts_with("schedule.") && !key.changeable;
  };
  Schedule schedule = schedule_in_steps(config, planned, job.plan.samples);
  if (planned == job.plan.total_steps && schedule.warmup_steps == job.plan.schedule.warmup_steps &&
      job.config.config.changes(config.config, is_schedule).empty())
    return member_or_null(checkpoint.state, "handover");
  if (checkpoint.step == 0) return nullptr;
  schedule.handover = handover_in(checkpoint.state);
  Json state{{"step", checkpoint.step}, {"factor", schedule.factor(checkpoint.step, planned)}};
  // A stable run that is given more steps stays one, unless its warm-up changes on the way.
  const std::optional<int64_t> warmup = stable_after(job);
  if (warmup && (checkpoint.step >= *warmup || *warmup == job.plan.schedule.warmup_steps))
    state["stable_after"] = *warmup;
  return state;
}

std::set<std::string> StoredStart::check_model(const StartRequest& request, Fit fit,
                                               const NameChoice& carried) const {
  const RunConfig& now = request.job.config;
  if (config.task.task != now.task.task && !carried)
    now.config.refuse("task",
                      fmt::format("differs from the \"{}\" of {}", config.task.task, folder));
  std::set<std::string> reinitialised =
      request.job.task->check_start({checkpoint, folder}, config.config);
  // The same images under other names of their classes.
  if (fit == Fit::Exact) reinitialised.clear();
  check_same_plugins(now, checkpoint.state, folder,
                     fit != Fit::Exact || request.allow_changed_plugins);
  // Another number of heads may change no shape, and changes every result.
  if (const auto heads = config.config.value("model.heads");
      heads != now.config.value("model.heads")) {
    now.config.refuse("model.heads",
                      fmt::format("differs from the {} heads of {}", plain_text(*heads), folder));
  }
  const ParameterStore& parameters = request.job.model().parameters();
  Shapes stored = reader.shapes("model");
  if (carried) {
    std::erase_if(stored, [&](const auto& named) { return !carried(named.first); });
    for (const Parameter& parameter : parameters.all()) {
      if (!carried(parameter.spec().name)) reinitialised.insert(parameter.spec().name);
    }
  }
  check_fit(parameters, stored, fit, folder, reinitialised, carried);
  list_changes(now);
  for (const std::string& change :
       request.job.config.config.changes(config.config, &Key::initialises)) {
    log::warn("{} has no effect on the stored parameters that this run starts from", change);
  }
  return reinitialised;
}

void StoredStart::check_exact(const JobSetup& job) const {
  if (!job.config.parallel.exact) return;
  const std::set<std::string> pinned{"train.threads", "train.micro_batch", "train.precision",
                                     "train.kernels", "train.recompute",   "train.context_ranks"};
  // Cached features are computed in other batches. Their folder may move.
  const auto toggles = [&](const std::string& name) {
    return name == "data.feature_cache" &&
           job.recorded.value(name).has_value() != config.config.value(name).has_value();
  };
  const auto changed = job.recorded.changes(config.config, [&](const Key& key) {
    return pinned.contains(key.name) || toggles(key.name);
  });
  if (!changed.empty()) {
    fail(
        "{} would not go on bit for bit, as train.exact promises:\n  {}\nUndo the change, or "
        "choose another --out and add --fork {}",
        folder, fmt::join(changed, "\n  "), folder);
  }
  const std::string now = arithmetic_of(job.hardware);
  if (const std::string before = checkpoint.state.value("arithmetic", now); before != now) {
    log::warn("this run moves from {} to {}, which may round differently despite train.exact",
              before, now);
  }
}

}  // namespace phasor
