#include "launch/arena/arena_job.h"

#include <set>

#include "datasets/image/classification/prepare.h"
#include "datasets/prepare/halve.h"
#include "datasets/shards/dataset.h"
#include "datasets/text/prepare.h"
#include "launch/report/report.h"
#include "launch/sweep/record.h"
#include "launch/trainer/launch_checks.h"
#include "platform/config/shipped.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr double kArenaLockSeconds = 10;
constexpr const char* kRatesKey = "sweep.grid.optimizer.lr";
/// Of sources without splits. Half of it is for tuning, and half for the test.
constexpr double kHeldOutFraction = 0.1;

Settings stage_settings(const BatteryStage& stage) {
  Settings settings = read_settings(shipped_config(stage.config).value());
  move_shipped_paths(settings, {});
  return settings;
}

/// A stage's settings for a few steps at its middle learning rate, and nothing else.
Settings for_timing(Settings settings, const BatteryStage& stage) {
  if (const auto rates = settings.extract(kRatesKey)) {
    const Value::List& all = *rates.mapped().value.as<Value::List>();
    settings["optimizer.lr"] = {all.at(all.size() / 2), rates.mapped().origin};
  }
  for (const char* part : {"eval.", "schedule.", "sweep.tune", "sweep.extend"})
    extract(settings, part);
  return overlay(settings, parse_overrides({"train.steps=40", "log.every=1",
                                            "checkpoint.final=false", stage.least_evaluation}));
}

/// Whether a key may change a run's figures or its cost. The data's fingerprint stands for its
/// path.
bool identifies_runs(const std::string& key) {
  static const std::set<std::string> harmless{"data.path",          "data.stage",
                                              "sweep.grid.seed",    "train.max_minutes",
                                              "train.check_memory", "train.timeout_seconds"};
  return !harmless.contains(key) && !key.starts_with("checkpoint.");
}

void add_variants(Settings& settings, const std::vector<Entrant>& entrants) {
  for (size_t index = 0; index < entrants.size(); ++index) {
    const Entrant& entrant = entrants[index];
    const std::string table = fmt::format("sweep.variant[{}]", index);
    settings[table] = {{true}, entrant.label};
    settings[table + ".name"] = {{entrant.variant}, entrant.label};
    for (const auto& [key, setting] : entrant.settings) settings[table + "." + key] = setting;
    if (entrant.is_rival)
      settings.emplace("sweep.baseline", Setting{{entrant.variant}, "--against"});
  }
}

Settings checked_overrides(const std::vector<std::string>& assignments) {
  Settings overrides = parse_overrides(assignments);
  for (const auto& [key, setting] : overrides) {
    if (key == "data.path") fail("--set data.path: each stage has its own data; see --data");
    if (key == "eval.split") fail("--set eval.split: an arena tunes on val, and scores on test");
    if (key.starts_with("encoding.") || key.starts_with("sweep.grid.encoding.") || key == "plugins")
      fail("--set {} would change the rivals too; give options with a name, as in rope:base=500",
           key);
  }
  return overrides;
}

}  // namespace

ArenaJob::ArenaJob(ArenaRequest request, Communicator world)
    : request_(std::move(request)), world_(std::move(world)), signs_(request_.out, 0, world_) {
  require_same_build(world_);
  const Settings overrides = checked_overrides(request_.assignments);
  world_.on_root([&] {
    if (fs::exists(request_.out / "run.json") || fs::exists(request_.out / kSweepFile))
      fail("--out {}: holds a run or a sweep; choose another folder", request_.out);
    if (!request_.data.empty() && !fs::exists(request_.data))
      fail("--data {}: no such file or folder", request_.data);
    create_folder(request_.out);
    lock_.emplace(request_.out, kArenaLockSeconds, "another arena is running in this folder");
  });
  Settings timed;
  for (const BatteryStage& stage : request_.battery.stages) {
    Settings settings = stage_settings(stage);
    settings["data.path"] = {{data_for(stage, settings).string()}, "--data"};
    add_stage(stage, settings, overrides, stage.continues ? stages_.back().folder.filename() : "");
    if (timed.empty()) timed = for_timing(overlay(settings, overrides), stage);
  }
  // A time is compared only with those of the same launch, so each field of entrants has its own.
  std::string field = fmt::format("{} ranks\n", world_.size());
  for (const Entrant& entrant : request_.entrants) field += entrant.variant + "\n";
  add_stage({.name = kCostStage, .config = stages_[0].stage.config}, timed, {}, field);
  for (const StageSweep& own : stages_) {
    const Json points = SweepJob(own.sweep, {.out = own.folder, .dry_run = true}, world_).points();
    plan_.push_back({{"stage", own.stage.name},
                     {"folder", own.folder.string()},
                     {"runs", points.size()},
                     {"due", std::ranges::count_if(points, [](const Json& point) {
                        return point["state"] != "done" && point["state"] != "diverged";
                      })}});
  }
}

fs::path ArenaJob::prepare_sources() const {
  const Battery& battery = request_.battery;
  if (battery.size != "cpu" || battery.task == "video") {
    fail(
        "--data {}: expected a folder from `phasor prepare`, since --size {} needs your choice of "
        "tokenizer or sizes",
        request_.data, battery.size);
  }
  const fs::path source = fs::canonical(request_.data);
  fs::path folder =
      request_.out / "data" / fmt::format("{}-{:.8}", battery.task, checksum_of(source.string()));
  if (battery.task == "text") {
    prepare_text({.sources = {source}, .out = folder, .val_fraction = kHeldOutFraction}, world_);
  } else {
    prepare_images({.input = {.sources = {source}},
                    .out = folder,
                    .val_fraction = kHeldOutFraction,
                    .max_side = 128},
                   world_);
  }
  return folder;
}

fs::path ArenaJob::data_for(const BatteryStage& stage, const Settings& settings) const {
  fs::path folder;
  if (stage.takes_data && !request_.data.empty()) {
    folder = is_dataset(request_.data) ? request_.data : prepare_sources();
  } else if (stage.generate) {
    folder = request_.out / "data" / fmt::format("{}-v{}", stage.name, kBatteryVersion);
    const log::Styled quiet({.warnings_only = true});
    stage.generate(folder, world_);
  } else {
    folder = plain_text(settings.at("data.path").value);
  }
  world_.on_root([&] {
    if (!is_dataset(folder)) {
      fail(
          "the stage {} trains on {}, which is no prepared data set; docs/arena.md says how to "
          "make it{}",
          stage.name, folder, stage.takes_data ? ", or name yours with --data" : "");
    }
    if (!stage.metrics.empty()) folder = with_val_and_test(folder, request_.out / "data");
  });
  return world_.broadcast(fs::absolute(folder).string());
}

void ArenaJob::add_stage(const BatteryStage& stage, Settings settings, Settings overrides,
                         const std::string& depends_on) {
  world_.together([&] {
    const std::string data =
        read_manifest(plain_text(settings.at("data.path").value)).fingerprint();
    if (stage.continues) settings.erase("model.init");
    // A commit would miss an encoding in a file that git does not track.
    Checksum identity;
    identity.add(
        fmt::format("{}\n{}\n{}\n{}\n", kBatteryVersion, program_checksum(), data, depends_on));
    for (const auto& [key, setting] : overlay(settings, overrides)) {
      if (identifies_runs(key))
        identity.add(fmt::format("{}={}\n", key, plain_text(setting.value)));
    }
    if (stage.continues)
      settings["model.init"] = {{fs::absolute(stages_.back().folder / "{run}").string()},
                                stage.config};
    add_variants(settings, request_.entrants);
    Sweep sweep = make_sweep(std::move(settings), std::move(overrides), stage.config);
    identity.add(sweep.points.front().value_of("seed").value());  // the one that tunes
    stages_.push_back(
        {stage, std::move(sweep),
         request_.out / "sweeps" / fmt::format("{}-{:.8}", stage.name, identity.hex()), data});
  });
}

SweepJob::Ending ArenaJob::run() {
  for (size_t index = 0; index < stages_.size(); ++index) {
    const StageSweep& own = stages_[index];
    log::info("stage {} of {}: {}", index + 1, stages_.size(), own.stage.name);
    SweepJob::Ending ending =
        SweepJob(own.sweep, {.out = own.folder, .signs = signs_}, world_).run();
    if (!ending.stop_reason.empty() || !ending.failed.empty()) return ending;
    world_.on_root([&] { write_report({.folders = {own.folder}}); });
  }
  return {};
}

}  // namespace phasor
