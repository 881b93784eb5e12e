#include "launch/run/job_setup.h"

#include "datasets/shards/stage.h"
#include "launch/run/agreement.h"
#include "launch/run/exact.h"
#include "launch/run/run_folder.h"
#include "launch/run/scheduler.h"
#include "launch/tasks/borrowing.h"
#include "platform/core/error.h"
#include "platform/core/signals.h"
#include "platform/device/cuda.h"

namespace phasor {
namespace {

Hardware hardware_for(const RunConfig& config, const JobOptions& options,
                      const Communicator& ranks) {
  const DeviceOptions& wanted = config.device;
  if (options.elsewhere && wanted.device == "cuda" && cuda::device_count() == 0) {
    return {.device = at::kCUDA,
            .precision = wanted.precision == "fp32" ? at::kFloat : at::kBFloat16,
            .name = "GPUs"};
  }
  Hardware hardware = set_up_hardware(wanted, config.config, ranks);
  const bool idles_gpus = hardware.device.is_cpu() && wanted.device != "cpu";
  const std::vector<std::string> mistakes = launch_mistakes(idles_gpus, ranks);
  if (!options.elsewhere && !mistakes.empty()) fail("{}", mistakes.front());
  return hardware;
}

/// The default micro-batch follows from estimates that a release may refine, so a run that goes on
/// as it was launched before keeps its own. 0 for any other.
int64_t recorded_micro_batch(const RunConfig& config, const fs::path& run, const Hardware& hardware,
                             const Communicator& ranks) {
  int64_t recorded = 0;
  ranks.on_root([&] {
    if (run.empty() || config.checkpoints.empty() || !fs::exists(run / "run.json")) return;
    const Json plan = read_run_facts(run).at("plan");
    const Settings before = read_run_record(run).settings;
    if (plan.value("ranks", 0) == ranks.size() && plan.value("device", "") == hardware.name &&
        plan.value("precision", "") == hardware.precision_name() &&
        text_in(before, "train.micro_batch") == "0" &&
        (text_in(before, "train.recompute") == "true") == config.parallel.recompute)
      recorded = plan.at("micro_batch");
  });
  return ranks.largest(recorded);
}

}  // namespace

JobSetup::JobSetup(RunConfig requested, const JobOptions& options, const Communicator& ranks)
    : config(std::move(requested)) {
  require_same_build(ranks);
  require_same_config(config.config, ranks);
  config.check_for_training();
  if (config.parallel.exact) adopt_recorded_choices(config, options.run, ranks);
  require_deterministic_kernels(config.parallel.exact);
  options.devices->choose_threads(config);
  hardware = hardware_for(config, options, ranks);

  if (config.train.micro_batch == 0)
    config.train.micro_batch = recorded_micro_batch(config, options.run, hardware, ranks);
  ranks.together([&] {
    workload = config.own->open(config, nullptr);
    plan = make_plan(config, *workload, hardware,
                     options.planned_ranks > 0 ? options.planned_ranks : ranks.size());
    check_fits(plan.memory, config, hardware, options.elsewhere);
  });
  require_same("plug-ins with the checksums", dump_json(config.encoding.plugin_checksums()),
               "give every host the same files", ranks);
  require_same("data with the fingerprint", workload->data_fingerprint(),
               "data.path must hold the same data on every host", ranks);
  if (config.parallel.exact) pin_choices(config, hardware, plan, ranks);
  if (config.task.stage && !options.dry_run) {
    const fs::path copy = stage_dataset(config.task.data_path, *config.task.stage, ranks,
                                        [] { return stop_signal() != 0; });
    ranks.together([&] {
      const std::string planned = workload->data_fingerprint();
      workload->move_data(copy);
      if (workload->data_fingerprint() != planned)
        fail("{}: was replaced by other data while this job was starting", config.task.data_path);
    });
  }
}

}  // namespace phasor
