#include "launch/tasks/video/video_tests.h"

#include <ATen/ATen.h>

namespace phasor {
namespace {

/// Of the weights as they compute, so that training and `phasor eval` find each other's replies.
std::string identity_of(const Model& model, const RunConfig& config) {
  Checksum checksum;
  for (const Parameter& parameter : model.parameters().all()) {
    const at::Tensor values = parameter.value().cpu().contiguous();
    checksum.add(values.const_data_ptr(), values.nbytes());
  }
  for (const std::string& line : config.config.assignments_without_paths()) {
    const std::string key = line.substr(0, line.find(' '));
    if (config.config.is_defining(key)) checksum.add(line);
  }
  checksum.add(dump_json(config.encoding.plugin_checksums()));
  return checksum.hex();
}

}  // namespace

VideoTests::VideoTests(const RunConfig& config) : config_(config) {
  const auto& settings = config.of<VideoSettings>();
  for (const auto& [name, path] : settings.eval.benchmarks.paths) {
    if (path) benchmarks_.emplace_back(name, *path, settings, config.config);
  }
  if (settings.eval.needle.needles) needle_.emplace(settings.eval.needle, config.config);
  if (any() && settings.chat.format == "plain")
    config.config.refuse("chat.format", "leaves out the questions of benchmarks and needles");
}

Json VideoTests::fingerprints() const {
  Json all = Json::object();
  for (const BenchmarkRun& run : benchmarks_)
    all[run.benchmark().name()] = run.benchmark().fingerprint();
  if (needle_) all["needle"] = needle_->fingerprint();
  return all;
}

Json VideoTests::added_to(Json result, Responder responder, const Evaluation& evaluation,
                          const Communicator& ranks) const {
  if (!any()) return result;
  const std::optional<fs::path>& chosen = config_.of<VideoSettings>().eval.replies;
  std::string identity;
  ranks.together([&] {
    if (!chosen && evaluation.run.empty())
      config_.config.refuse(
          "eval.replies",
          "is not set, and this model stands in no run's folder; add --set eval.replies=FOLDER");
    responder.model().parameters().await_all();
    if (ranks.is_root()) identity = identity_of(responder.model(), config_);
  });
  const Examination exam{responder, ranks, *evaluation.progress,
                         chosen.value_or(evaluation.run / "replies"), ranks.broadcast(identity)};
  for (const BenchmarkRun& run : benchmarks_) {
    const Json score = run.score(exam);
    if (score.is_null()) return nullptr;
    result["benchmarks"][run.benchmark().name()] = score;
  }
  if (needle_) {
    result["needle"] = needle_->score(exam);
    if (result["needle"].is_null()) return nullptr;
  }
  return result;
}

}  // namespace phasor
