#include "launch/report/runs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "datasets/io/threads.h"
#include "launch/report/arms.h"
#include "launch/report/tuned_arms.h"
#include "launch/sweep/record.h"
#include "launch/trainer/config/former_defaults.h"
#include "launch/trainer/config/inherit.h"
#include "launch/trainer/config/run_config.h"
#include "launch/trainer/monitor/metrics_log.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr size_t kCurvePoints = 300;

/// A number in a training line. Parsing such lines whole would be most of a report's time.
std::optional<double> number_after(const std::string& line, std::string_view key) {
  const size_t at = line.find(key);
  double value = 0;
  if (at == std::string::npos ||
      std::from_chars(line.data() + at + key.size(), line.data() + line.size(), value).ec !=
          std::errc()) {
    return std::nullopt;
  }
  return value;
}

std::vector<std::array<double, 2>> thinned(const std::vector<std::array<double, 2>>& points) {
  const size_t width = (points.size() + kCurvePoints - 1) / kCurvePoints;
  std::vector<std::array<double, 2>> means;
  for (size_t first = 0; first < points.size(); first += width) {
    const size_t end = std::min(points.size(), first + width);
    double sum = 0;
    for (size_t index = first; index < end; ++index) sum += points[index][1];
    means.push_back({points[end - 1][0], sum / static_cast<double>(end - first)});
  }
  return means;
}

void read_history(RunSummary& run) {
  std::vector<std::array<double, 2>> losses;
  std::map<std::string, std::vector<double>> paces;
  for_each_line(run.folder / kMetricsFile, [&](const std::string& line) {
    const auto step = number_after(line, "\"step\":");
    const auto speed = number_after(line, "\"tokens_per_second\":");
    const auto loss = number_after(line, "\"loss\":");
    if (step && speed && loss && line.ends_with('}')) {
      losses.push_back({*step, *loss});
      paces["tokens_per_second"].push_back(*speed);
      if (const auto seconds = number_after(line, "\"step_seconds\":"))
        paces["step_seconds"].push_back(*seconds);
      return;
    }
    const Json whole = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (whole.contains("eval")) {
      run.evaluations[whole.at("step")] = whole["eval"];
    } else if (whole.contains("loss") && whole["loss"].is_number()) {
      losses.push_back({whole.at("step"), whole["loss"]});
    }
  });
  run.curve = thinned(losses);
  if (!losses.empty()) run.step = static_cast<int64_t>(losses.back()[0]);
  for (auto& [fact, all] : paces) {
    std::ranges::sort(all);
    run.facts[fact] = all[all.size() / 2];
  }
}

/// A run that was extended has followed another schedule than one of that length: "20 then 40".
std::string planned_steps(const Json& facts) {
  std::vector<int64_t> plans;
  for (const Json& job : facts.value("jobs", Json::array({facts}))) {
    const Json& plan = job.at("plan");
    if (plan.value("start_step", 0) == 0) plans.clear();
    if (plans.empty() || plans.back() != plan.at("steps")) plans.push_back(plan.at("steps"));
  }
  return fmt::format("{}", fmt::join(plans, " then "));
}

/// A key that a config lacks, because it is optional or newer, differs from one that is set.
void add_absent_keys(RunSummary& run, const Settings& settings) {
  static const auto declared = [] {
    std::map<std::pair<std::string, std::string>, std::map<std::string, std::string>> all;
    for (const auto& [task, kind] : task_kinds()) {
      for (const auto& [preset, defaults] : kind.presets()) {
        for (const auto& keys : {run_keys(), preset_keys(kind, preset)}) {
          for (const Key& key : keys) {
            if (key.changeable && !key.changes_score) continue;
            all[{task, preset}][key.name] =
                key.default_value ? plain_text(*key.default_value) : "unset";
          }
        }
      }
    }
    return all;
  }();
  const auto own = declared.find({text_in(settings, "task"), text_in(settings, "model.preset")});
  if (own != declared.end()) run.keys.insert(own->second.begin(), own->second.end());
}

void read_keys(RunSummary& run, const Json& facts) {
  Settings settings = read_settings(run.folder / "config.toml");
  settings.merge(values_of_absent_keys(settings));
  for (const auto& [key, setting] : settings) run.keys[key] = plain_text(setting.value);
  add_absent_keys(run, settings);
  const auto first_integer = [&](const char* key) {
    const Value value = settings.contains(key) ? settings.at(key).value : Value();
    const auto* number =
        (value.as<Value::List>() != nullptr ? value.as<Value::List>()->at(0) : value).as<int64_t>();
    return number != nullptr ? std::optional(*number) : std::nullopt;
  };
  run.seed = first_integer("seed");
  for (const auto& [name, kind] : task_kinds()) {
    const auto size = first_integer(kind.size_key);
    if (!size || name != text_in(settings, "task")) continue;
    run.facts["training_size"] = static_cast<double>(*size);
    run.size_name = kind.size_name;
  }
  const Json& plan = facts.at("plan");
  run.steps = plan.at("steps").get<int64_t>();
  run.keys["train.steps"] = planned_steps(facts);
  read_origin(run, facts);
  for (const char* key : {"precision", "device", "ranks"}) {
    if (plan.contains(key))
      run.keys[key] = plan[key].is_string() ? plan[key].get<std::string>() : plan[key].dump();
  }
  for (const char* key : {"data_fingerprint", "commit"}) {
    if (facts.contains(key) && facts[key].is_string()) run.keys[key] = facts[key];
  }
  const Json plugins = facts.value("plugins", Json::object());
  for (const auto& [name, checksum] : plugins.items())
    run.keys["encoding." + name + ".checksum"] = checksum;
  if (facts.contains("evaluates")) run.keys[kEvaluateKey] = facts["evaluates"].at("path");
  for (const char* count : {"parameters", "encoding_parameters"}) {
    if (plan.contains(count)) run.facts[count] = plan[count];
  }
}

/// What a run has scored says more than what its config asked for.
void note_what_is_scored(RunSummary& run) {
  run.keys.erase("eval.split");
  run.keys.erase("eval.sample");
  if (run.evaluations.empty()) return;
  const Json& eval = run.evaluations.rbegin()->second;
  run.keys["eval.split"] = eval.value("split", "val");
  run.keys["eval.sample"] = eval.value("sample", "first");  // The whole split is its start too.
  if (!eval.contains("documents")) return;
  // Their length follows eval.lengths, which is no reason by itself to tell runs apart.
  const Json& documents = eval["documents"];
  run.keys["eval.document_length"] = documents.at("length").dump();
  run.keys["eval.final_tokens"] = documents.at("final_tokens").dump();
}

void read_run(RunSummary& run) {
  if (!fs::exists(run.folder / "run.json")) return;
  read_keys(run, read_run_facts(run.folder));
  read_history(run);
  if (fs::exists(run.folder / "scores.json")) run.encoding = read_json(run.folder / "scores.json");
  const Json results = read_results(run.folder);
  run.status = results.is_null() ? "unfinished" : results["status"];
  if (results.is_null()) return;
  run.step = results["step"].get<int64_t>();
  if (results.contains("eval")) run.evaluations[results.at("eval_step")] = results["eval"];
  run.skipped_steps = std::ssize(member_or_null(results, "skipped_steps"));
  run.rollbacks = std::ssize(member_or_null(results, "rollbacks"));
  if (results.contains("last_healthy_step"))
    run.last_healthy_step = results["last_healthy_step"].get<int64_t>();
  for (const char* peak : {"peak_memory_bytes", "peak_tensor_bytes"}) {
    if (results.contains(peak)) run.facts[peak] = results[peak];
  }
}

void list_runs(const fs::path& given, Runs& runs, std::map<fs::path, Tuning>& tunings) {
  if (!fs::is_directory(given))
    fail("{}: expected a sweep, a folder of runs or a run; found no folder", given);
  const fs::path folder = fs::canonical(given);
  if (fs::exists(folder / "run.json")) {
    runs.all.push_back({.name = folder.filename(), .folder = folder});
    return;
  }
  const size_t before = runs.all.size();
  std::set<std::string> others;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (std::error_code unreadable; fs::exists(entry.path() / "run.json", unreadable))
      others.insert(entry.path().filename());
  }
  const SweepRecord record = read_sweep_record(folder);
  if (!runs.baseline) runs.baseline = record.baseline;
  for (const auto& [name, coordinates, published, blocked, follows_choice] : record.points) {
    runs.all.push_back({.name = name,
                        .folder = folder / name,
                        .status = blocked ? "diverged" : "pending",
                        .coordinates = coordinates,
                        .published = published,
                        .follows_choice = follows_choice});
    others.erase(name);
  }
  if (record.tuning) tunings.emplace(folder, *record.tuning);
  for (const std::string& name : others)
    runs.all.push_back({.name = name, .folder = folder / name});
  if (runs.all.size() == before) fail("{}: holds no run and no {}", given, kSweepFile);
}

}  // namespace

Runs read_runs(const std::vector<fs::path>& folders) {
  Runs runs;
  std::map<fs::path, Tuning> tunings;
  for (const fs::path& folder : folders) list_runs(folder, runs, tunings);
  std::set<fs::path> seen;
  std::erase_if(runs.all, [&](const RunSummary& run) { return !seen.insert(run.folder).second; });
  for_each_index(std::ssize(runs.all), usable_cores(), [&](int64_t index) {
    RunSummary& run = runs.all[index];
    const RunSummary listed = run;
    try {
      read_run(run);
      note_what_is_scored(run);
    } catch (const std::exception& error) {
      log::warn("{} is left out: {}", run.folder, error.what());
      run = listed;
      run.status = "unreadable";
    }
  });
  for (const auto& [folder, tuning] : tunings) mark_tuned_runs(runs.all, folder, tuning);
  join_chained_origins(runs.all);
  return runs;
}

}  // namespace phasor
