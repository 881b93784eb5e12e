#include "launch/trainer/evaluation_job.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include "checkpoints/manifest.h"
#include "launch/trainer/config/plugins.h"
#include "launch/trainer/encoding_record.h"
#include "launch/trainer/resumable_evaluation.h"
#include "launch/trainer/run/run_folder.h"
#include "launch/trainer/start.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"
#include "platform/core/storage_error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Empty for a checkpoint that stands alone.
fs::path run_around(const fs::path& checkpoint) {
  const fs::path run = fs::canonical(checkpoint).parent_path().parent_path();
  return fs::exists(run / "run.json") ? run : fs::path();
}

}  // namespace

EvaluationJob::EvaluationJob(const fs::path& model, const Settings& changes, JobOptions options,
                             Communicator ranks)
    : options_(std::move(options)),
      ranks_(std::move(ranks)),
      saved_(model, changes, *options_.devices, ranks_, options_.trusts_code) {
  const int planned = options_.planned_ranks > 0 ? options_.planned_ranks : ranks_.size();
  check_parallel(config(), *saved_.model, planned);
  require_deterministic_kernels(config().parallel.exact);
  ranks_.together([&] {
    evaluator_ = config().own->open_evaluator(config(), saved_.stored(), *saved_.model);
    micro_batch_ = config().train.micro_batch > 0
                       ? config().train.micro_batch
                       : std::max<int64_t>(1, evaluator_->default_micro_batch(saved_.hardware));
    subject_ = evaluator_->checksums();
    subject_["checkpoint"] = checkpoint_checksum(saved_.folder);
    const std::string data = subject_.at("data");
    if (!data.empty() && saved_.checkpoint.state.value("data_fingerprint", data) != data) {
      log::info("{} is not the data that this model trained on",
                fmt::join(config().task.data_paths, ", "));
    }
  });
  if (!options_.run.empty()) ranks_.on_root([&] { check_folder(); });
  finished_ = ranks_.all_reduce_max(finished_ ? 1 : 0) > 0;
  ranks_.together([&] {
    saved_.model->parameters().freeze([](const std::string&) { return true; });
    memory_ = plan_evaluation_memory(config(), *saved_.model, *evaluator_, saved_.hardware, planned,
                                     micro_batch_);
    check_fits(memory_, config(), saved_.hardware, options_.elsewhere || finished_);
  });
}

Json EvaluationJob::plan() const {
  Json plan = describe_memory(memory_);
  plan.update({{"checkpoint", saved_.folder.string()},
               {"step", saved_.checkpoint.step},
               {"model", config().task.preset},
               {"encoding", config().encoding.name},
               {"parameters", saved_.model->parameters().count()},
               {"ranks", ranks_.size()},
               {"device", saved_.hardware.name},
               {"precision", saved_.hardware.precision_name()}});
  return plan;
}

std::string evaluation_plan_text(const Json& plan) {
  const auto text = [&](const char* field) { return plan.at(field).get<std::string>(); };
  const auto bytes = [&](const char* field) { return format_bytes(plan.at(field)); };
  return fmt::format(
      "model   {} with {}, {} parameters, from {}\n"
      "ranks   {} on {}, {}\n"
      "memory  about {} per rank: weights {}, evaluation {}; {} the program {}",
      text("model"), text("encoding"), format_count(plan.at("parameters")), text("checkpoint"),
      plan.at("ranks").get<int>(), text("device"), text("precision"), bytes("memory_bytes"),
      bytes("weight_bytes"), bytes("evaluation_bytes"),
      text("device") == "CPU" ? "and within that" : "and on the host", bytes("program_bytes"));
}

void EvaluationJob::check_folder() {
  const fs::path& folder = options_.run;
  check_run_folder(folder);
  if (!fs::exists(folder / "run.json")) return;
  const Json facts = read_run_facts(folder);
  if (!facts.contains("evaluates")) fail("{}: holds a training run; choose another --out", folder);
  finished_ = !read_finished_results(folder).is_null();
  if (!finished_) return;

  const RunConfig before =
      earlier_config(read_settings(folder / "config.toml"), folder / "config.toml");
  std::vector<std::string> changes = config().config.changes(before.config, [](const Key& key) {
    const bool scores = key.name == "model.weights" ||
                        (key.name.starts_with("eval.") && !key.name.starts_with("eval.every"));
    return !key.changeable || (scores && key.type != Key::Type::Path);
  });
  for (const auto& [what, checksum] : subject_.items()) {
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
  check_same_plugins(config(), facts, folder, options_.allow_changed_plugins);
}

Json EvaluationJob::evaluate_alone() {
  std::string folder;
  bool is_spare = false;
  ranks_.on_root([&] {
    folder = run_around(saved_.folder);
    is_spare = !folder.empty() && access(folder.c_str(), W_OK) != 0;
    if (!is_spare) return;
    folder = fs::temp_directory_path() / "phasor-eval-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw_storage_error(errno, folder, "create this folder");
  });
  const Json result = evaluator_->evaluate(
      {.micro_batch = micro_batch_,
       .progress = std::make_shared<EvaluationProgress>(saved_.model->lockstep()),
       .run = ranks_.broadcast(folder),
       .file_prefix = "eval-"},
      ranks_);
  if (is_spare && rmdir(folder.c_str()) != 0)
    log::warn("the run's folder is read-only, so this evaluation's files are in {}", folder);
  return result;
}

Json EvaluationJob::evaluate_in_folder() {
  Evaluation evaluation{.micro_batch = micro_batch_, .run = options_.run};
  const double minutes = config().checkpoint.every_minutes;
  for (bool stops = false; !stops;) {
    const Stopwatch clock;
    const auto wants_pause = [&] {
      stops = ranks_.all_reduce_max(std::ssize(options_.outside_stop())) > 0;
      return stops ||
             ranks_.all_reduce_max(minutes > 0 && clock.seconds() >= 60 * minutes ? 1 : 0) > 0;
    };
    Json result =
        evaluate_resumably(config(), subject_, *saved_.model, evaluation, wants_pause, ranks_,
                           [&] { return evaluator_->evaluate(evaluation, ranks_); });
    if (!result.is_null()) return result;
  }
  return nullptr;
}

Json EvaluationJob::evaluate() {
  std::unique_ptr<FolderLock> lock;
  if (!options_.run.empty())
    ranks_.on_root([&] { lock = lock_run(options_.run, config().parallel.timeout_seconds); });
  log::info("evaluating {}", saved_.folder);
  saved_.load(*options_.devices, ranks_);
  const Json result = options_.run.empty() ? evaluate_alone() : evaluate_in_folder();
  const std::string data = subject_.at("data");
  log::end_progress();
  if (result.is_null()) return nullptr;
  Json results{{"step", saved_.checkpoint.step},
               {"data_fingerprint", data.empty() ? Json() : Json(data)},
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
                  {"peak_memory_bytes", ranks_.all_reduce_max(peak)}});
  ranks_.on_root([&] {
    Json evaluates = subject_;
    evaluates["path"] = fs::absolute(saved_.folder).string();
    const Json plan{{"steps", saved_.checkpoint.state.value("total_steps", saved_.checkpoint.step)},
                    {"encoding_parameters", saved_.model->parameters().count("encoding.")}};
    record_job(options_.run,
               {{"evaluates", evaluates},
                {"data_fingerprint", results["data_fingerprint"]},
                {"plugins", plugin_checksums(config())},
                {"plan", plan}},
               config().config.to_toml());
    record_encoding(options_.run, *saved_.model);
    write_json(options_.run / "results.json", results);
    note_for_job_script("progress");
  });
  remove_paused_evaluation(options_.run, ranks_);
}

}  // namespace phasor
