#include "launch/trainer/job_setup.h"

#include <ATen/Parallel.h>

#include <set>

#include "datasets/shards/stage.h"
#include "launch/trainer/config/inherit.h"
#include "launch/trainer/config/plugins.h"
#include "launch/trainer/fitting.h"
#include "launch/trainer/launch_checks.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/signals.h"
#include "platform/device/cuda.h"

namespace phasor {
namespace {

/// `train.exact` keeps them on any number of ranks, since they decide a micro-batch's rounding.
EarlierChoices exact_choices(const RunConfig& config, const fs::path& run,
                             const Communicator& ranks) {
  if (!config.parallel.exact) return {};
  std::array<int64_t, 3> recorded{};  // The last is one more than the token budget.
  ranks.on_root([&] {
    // Until it has a checkpoint of its own, a cool-down takes those of its stable run.
    const bool inherits = config.schedule.has_stable_run() && config.checkpoints.empty();
    const fs::path earlier = inherits ? config.schedule.stable_run.value_or("") : run;
    if (earlier.empty() || !fs::exists(earlier / "run.json")) return;
    const Json plan = read_run_facts(earlier).value("plan", Json::object());
    if (!plan.value("exact", false)) return;
    // A run without a checkpoint starts over, perhaps with another micro-batch.
    const int64_t budget =
        config.checkpoints.empty() && !inherits ? -1 : plan.value("token_budget", -1);
    recorded = {plan.at("threads"), plan.at("micro_batch"), budget + 1};
  });
  ranks.all_reduce(recorded);
  return {recorded[0], recorded[1],
          recorded[2] > 0 ? std::optional(recorded[2] - 1) : std::nullopt};
}

/// Gives all ranks the fewest threads that any has, and returns that number.
int use_same_threads(const Hardware& hardware, const Communicator& ranks) {
  const auto threads = static_cast<int>(-ranks.all_reduce_max(-hardware.threads));
  at::set_num_threads(threads);
  const std::vector<std::string> models = ranks.all_gather(hardware.model);
  if (const std::set kinds(models.begin(), models.end()); kinds.size() > 1) {
    log::warn("the ranks run on {}, which may round differently despite train.exact",
              fmt::join(kinds, " and "));
  }
  return threads;
}

Hardware hardware_for(const RunConfig& config, int64_t threads, const JobOptions& options,
                      const Communicator& ranks) {
  DeviceOptions wanted = config.device;
  if (wanted.threads == 0) wanted.threads = threads;
  if (options.planned_memory > 0 && wanted.device == "auto") wanted.device = "cuda";
  if (options.elsewhere && wanted.device == "cuda" && cuda::device_count() == 0) {
    return {.device = at::kCUDA,
            .precision = wanted.precision == "fp32" ? at::kFloat : at::kBFloat16,
            .name = "GPUs"};
  }
  Hardware hardware = set_up_hardware(wanted, config.config, ranks);
  const bool idles_gpus = hardware.device.is_cpu() && wanted.device != "cpu";
  const std::vector<std::string> mistakes = launch_mistakes(idles_gpus, ranks);
  if (!options.elsewhere && !mistakes.empty()) fail("{}", mistakes.front());
  if (config.parallel.exact) hardware.threads = use_same_threads(hardware, ranks);
  return hardware;
}

/// The default micro-batch follows from estimates that a release may refine, so a run that goes on
/// as it was launched before keeps its own. 0 for any other.
int64_t recorded_micro_batch(const RunConfig& config, const fs::path& run, const Hardware& hardware,
                             const Communicator& ranks) {
  if (config.train.micro_batch > 0) return 0;
  int64_t recorded = 0;
  ranks.on_root([&] {
    if (run.empty() || config.checkpoints.empty() || !fs::exists(run / "run.json")) return;
    const Json plan = read_run_facts(run).at("plan");
    const Settings before = read_run_record(run).settings;
    if (plan.value("ranks", 0) == ranks.size() && plan.value("device", "") == hardware.name &&
        plan.value("context_ranks", 1) == hardware.context_ranks &&
        plan.value("precision", "") == hardware.precision_name() &&
        text_in(before, "train.micro_batch") == "0" &&
        (text_in(before, "train.recompute") == "true") == config.parallel.activation_checkpointing)
      recorded = plan.at("micro_batch");
  });
  return ranks.all_reduce_max(recorded);
}

/// The config with the choices that a later launch, or a sweep's neighbours, must be able to see.
Config with_choices(const RunConfig& config, const Hardware& hardware, const Plan& plan,
                    const Devices& devices) {
  Config recorded = config.config;
  if (config.parallel.exact) {
    recorded.resolve("train.threads", {int64_t{hardware.threads}});
    recorded.resolve("train.micro_batch", {plan.micro_batch});
    recorded.resolve("train.precision", {hardware.precision_name()});
  } else if (config.device.threads == 0) {
    recorded.resolve("train.threads", {int64_t{devices.threads()}});
  }
  return recorded;
}

RunConfig agreed(RunConfig config, const Communicator& ranks) {
  require_same_build(ranks);
  require_same_config(config.config, ranks);
  config.check_for_training();
  return config;
}

}  // namespace

JobSetup::JobSetup(RunConfig requested, const JobOptions& options, const Communicator& ranks)
    : config(agreed(std::move(requested), ranks)), recorded(config.config) {
  require_deterministic_kernels(config.parallel.exact);
  EarlierChoices earlier = exact_choices(config, options.run, ranks);
  hardware = hardware_for(
      config, earlier.threads > 0 ? earlier.threads : options.devices->threads(), options, ranks);
  hardware.context_ranks = static_cast<int>(config.parallel.context_ranks);
  if (earlier.micro_batch == 0)
    earlier.micro_batch = recorded_micro_batch(config, options.run, hardware, ranks);
  ranks.together([&] {
    task = config.own->open_training(config);
    data = task->data();
    plan = make_plan(config, *task, data, hardware,
                     options.planned_ranks > 0 ? options.planned_ranks : ranks.size(), earlier);
    const auto advice_for = [&](uint64_t memory) {
      return find_fitting_settings(config, *task, data, hardware, plan, memory);
    };
    if (options.planned_memory == 0) {
      check_fits(plan.memory, config, hardware, options.elsewhere,
                 [&] { return advice_sentence(advice_for(hardware.memory_bytes)); });
      return;
    }
    advice = advice_for(options.planned_memory);
    if (advice["fits"] == false) fail("{}", advice_sentence(advice));
  });
  recorded = with_choices(config, hardware, plan, *options.devices);
  require_same("plug-ins with the checksums", dump_json(plugin_checksums(config)),
               "give every host the same files", ranks);
  require_same("data with the fingerprint", data.fingerprint,
               "data.path must hold the same data on every host", ranks);
  if (!config.task.stage || options.dry_run) return;
  for (const fs::path& source : config.task.data_paths) {
    const fs::path copy =
        stage_dataset(source, *config.task.stage, ranks, [] { return stop_signal() != 0; });
    ranks.together([&] {
      task->move_data(copy);
      const TrainingData planned = std::exchange(data, task->data());
      if (data.fingerprint != planned.fingerprint)
        fail("{}: was replaced by other data while this job was starting", source);
    });
  }
}

}  // namespace phasor
