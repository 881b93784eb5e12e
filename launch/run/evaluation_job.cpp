#include "launch/run/evaluation_job.h"

#include <fmt/ranges.h>

#include "checkpoints/manifest.h"
#include "launch/run/run_folder.h"
#include "launch/run/start.h"
#include "platform/core/log.h"

namespace phasor {

EvaluationJob::EvaluationJob(const fs::path& model, const Settings& changes, JobOptions options,
                             Communicator ranks)
    : options_(std::move(options)),
      ranks_(std::move(ranks)),
      saved_(model, changes, *options_.devices, ranks_) {
  require_deterministic_kernels(config().parallel.exact);
  ranks_.together([&] {
    benchmarks_ = std::make_unique<TextBenchmarks>(config().eval, saved_.tokenizer_definition(),
                                                   config().config);
    const bool has_text = !config().task.data_path.empty() && config().eval.tokens > 0;
    if (has_text || !benchmarks_->any()) open_data();
  });
  if (options_.run.empty()) return;
  ranks_.on_root([&] { check_folder(); });
  finished_ = ranks_.largest(finished_ ? 1 : 0) > 0;
}

void EvaluationJob::open_data() {
  const Config& keys = config().config;
  const fs::path& path = config().task.data_path;
  if (path.empty()) keys.refuse("data.path", "is not set; add --set data.path=FOLDER");
  if (config().eval.tokens == 0) keys.refuse("eval.tokens", "leaves nothing to evaluate");
  data_ = std::make_unique<TextDataset>(path);
  check_same_tokens(saved_.checkpoint, saved_.folder, *data_, keys);
  if (data_->tokens("val") < 2) keys.refuse("data.path", "holds no held-out tokens");
  const std::string fingerprint = data_->fingerprint();
  if (saved_.checkpoint.state.value("data_fingerprint", fingerprint) != fingerprint) {
    log::info("{} is not the data that this model trained on", path);
  }
}

/// What is evaluated on what, by content.
Json EvaluationJob::subject() const {
  return {{"checkpoint", checkpoint_checksum(saved_.folder)},
          {"data", data_ ? data_->fingerprint() : ""},
          {"choices", benchmarks_->choices_fingerprint()}};
}

void EvaluationJob::check_folder() {
  const fs::path& folder = options_.run;
  check_run_folder(folder);
  if (!fs::exists(folder / "run.json")) return;
  const Json facts = read_json(folder / "run.json");
  if (!facts.contains("evaluates")) fail("{}: holds a training run; choose another --out", folder);
  finished_ = !read_finished_results(folder).is_null();
  if (!finished_) return;

  const RunConfig before =
      earlier_config(read_settings(folder / "config.toml"), folder / "config.toml");
  std::vector<std::string> changes = config().config.changes(before.config, [](const Key& key) {
    const bool scores = key.name.starts_with("eval.") && key.name != "eval.every";
    return !key.changeable || (scores && key.type != Key::Type::Path);
  });
  const Json now = subject();
  for (const auto& [what, checksum] : now.items()) {
    const Json old = facts["evaluates"].value(what, Json());
    if (old == checksum) continue;
    changes.push_back(fmt::format("{}: checksum {} -> {}", what, old.dump(), checksum.dump()));
  }
  if (!changes.empty()) {
    fail(
        "{} holds the result of another evaluation:\n  {}\nUndo the change, name the variant anew, "
        "or choose another --out",
        folder, fmt::join(changes, "\n  "));
  }
  check_same_plugins(config().encoding, facts, folder, options_.allow_changed_plugins);
}

Json EvaluationJob::evaluate() {
  std::unique_ptr<FolderLock> lock;
  if (!options_.run.empty())
    ranks_.on_root([&] { lock = lock_run(options_.run, config().parallel.timeout_seconds); });
  log::info("evaluating {}", saved_.folder);
  saved_.load(*options_.devices, ranks_);
  TextEvaluation evaluation{config().eval.lengths, config().eval.tokens,
                            tokens_per_pass(config(), saved_.hardware.device), [&] {
                              return ranks_.largest(std::ssize(options_.outside_stop())) > 0;
                            }};
  if (evaluation.lengths.empty()) evaluation.lengths = {config().task.sequence_length};
  Json result = data_ ? evaluate_text(saved_.model, *data_, evaluation, ranks_) : Json::object();
  result = benchmarks_->added_to(std::move(result), saved_.model, evaluation, ranks_);
  log::end_progress();
  if (result.is_null()) return nullptr;
  Json results{{"step", saved_.checkpoint.step},
               {"data_fingerprint", data_ ? Json(data_->fingerprint()) : Json()},
               {"eval", result}};
  if (!options_.run.empty()) keep(results);
  return results;
}

void EvaluationJob::keep(Json results) {
  const auto peak = static_cast<int64_t>(peak_memory_bytes(saved_.hardware.device));
  results.update({{"status", "done"},
                  {"eval_step", saved_.checkpoint.step},
                  {"encoding", config().encoding.name},
                  {"seed", config().task.seed},
                  {"peak_memory_bytes", ranks_.largest(peak)}});
  ranks_.on_root([&] {
    Json evaluates = subject();
    evaluates["path"] = fs::absolute(saved_.folder).string();
    const Json plan{{"steps", saved_.checkpoint.state.value("total_steps", saved_.checkpoint.step)},
                    {"encoding_parameters", saved_.model.parameters().count("encoding.")}};
    record_job(options_.run,
               {{"evaluates", evaluates},
                {"data_fingerprint", results["data_fingerprint"]},
                {"plugins", config().encoding.plugin_checksums()},
                {"plan", plan}},
               config().config.to_toml());
    record_scores(options_.run, saved_.model);
    write_json(options_.run / "results.json", results);
  });
}

}  // namespace phasor
