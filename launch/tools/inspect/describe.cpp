#include "launch/tools/inspect/describe.h"

#include <c10/util/accumulate.h>

#include "checkpoints/formats/safetensors.h"
#include "checkpoints/manifest.h"
#include "checkpoints/store.h"
#include "datasets/shards/describe.h"
#include "launch/tools/inspect/conversations.h"
#include "launch/trainer/monitor/metrics_log.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/config/settings.h"

namespace phasor {
namespace {

Json describe_group(const std::map<std::string, StoredTensor>& tensors) {
  int64_t values = 0;
  uint64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    values += c10::multiply_integers(tensor.shape);
    bytes += c10::multiply_integers(tensor.shape) *
             at::elementSize(safetensors_type(tensor.dtype, name));
  }
  return {{"tensors", tensors.size()}, {"values", values}, {"bytes", bytes}};
}

// The keys that tell one run from another at a glance.
Json outline(const Settings& config) {
  Json keys = Json::object();
  for (const char* key : {"task", "seed", "data.path", "data.sequence_length", "data.image_size",
                          "model.preset", "model.layers", "model.heads", "model.width",
                          "encoding.name", "train.steps", "train.global_batch"}) {
    if (!config.contains(key)) continue;
    const Value& value = config.at(key).value;
    if (const auto* text = value.as<std::string>()) keys[key] = *text;
    if (const auto* number = value.as<int64_t>()) keys[key] = *number;
    if (value.as<Value::List>() != nullptr) keys[key] = plain_text(value);
  }
  return keys;
}

Json describe_checkpoint(const fs::path& folder, bool verify) {
  if (verify) verify_checkpoint(folder);
  const CheckpointManifest manifest = read_checkpoint_manifest(folder);
  Checkpoint checkpoint = read_checkpoint(folder, {});
  uint64_t bytes = 0;
  for (const auto& [name, digest] : manifest.files) {
    verify_size(folder / name, digest);
    bytes += digest.bytes;
  }
  Json groups = Json::object();
  for (const auto& [name, tensors] : manifest.groups) groups[name] = describe_group(tensors);
  const Settings config = parse_settings(checkpoint.files["config.toml"], folder / "config.toml");
  return {{"step", checkpoint.step},
          {"score", checkpoint.score ? Json(*checkpoint.score) : Json()},
          {"state", checkpoint.state},
          {"config", outline(config)},
          {"groups", groups},
          {"bytes", bytes},
          {"written_by", manifest.written_by}};
}

Json describe_checkpoints(const CheckpointStore& store, bool verify) {
  Json all = Json::array();
  const std::optional<fs::path> best = store.best();
  for (const auto& [step, folder] : store.list()) {
    Json entry{{"step", step}, {"best", folder == best}};
    try {
      const Json whole = describe_checkpoint(folder, verify);
      for (const char* key : {"score", "bytes"}) entry[key] = whole[key];
    } catch (const UserError& error) {
      if (!fs::exists(folder)) continue;  // A running job has just pruned it.
      if (verify) throw;
      entry["problem"] = error.what();
    }
    all.push_back(entry);
  }
  return all;
}

Json describe_run(const fs::path& folder, bool verify) {
  Json run{{"checkpoints", describe_checkpoints({folder / "checkpoints", {}}, verify)},
           {"last_step", nullptr},
           {"last_eval", nullptr}};
  if (fs::exists(folder / "config.toml")) {
    run["config"] = outline(read_settings(folder / "config.toml"));
  }
  run["run"] = fs::exists(folder / "run.json") ? read_run_facts(folder) : Json();
  run["results"] =
      fs::exists(folder / "results.json") ? read_json(folder / "results.json") : Json();
  read_metrics(folder / kMetricsFile, [&](const Json& line, const std::string& /*text*/) {
    run[line.contains("eval") ? "last_eval" : "last_step"] = line;
  });
  return run;
}

bool is_run(const fs::path& path) {
  return fs::exists(path / "run.json") || fs::exists(path / kMetricsFile) ||
         !CheckpointStore(path / "checkpoints", {}).list().empty();
}

}  // namespace

Json describe_path(const fs::path& path, bool verify) {
  const auto as = [&](const char* type, Json description) {
    description.update({{"type", type}, {"path", path.string()}, {"verified", verify}});
    return description;
  };
  std::error_code error;
  if (!fs::exists(path, error)) fail("{}: {}", path, error ? error.message() : "no such folder");
  if (is_checkpoint(path) || fs::exists(path / kCheckpointState)) {
    return as("checkpoint", describe_checkpoint(path, verify));
  }
  if (is_run(path)) return as("run", describe_run(path, verify));
  if (holds_conversations(path)) return as("dataset", describe_conversations(path, verify));
  if (is_dataset(path)) return as("dataset", describe_dataset(path, verify));
  fail("{}: expected the folder of a data set, a run or a checkpoint; this is none of them", path);
}

}  // namespace phasor
