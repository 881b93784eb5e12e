#include "datasets/video/benchmarks/benchmark.h"
#include "launch/trainer/task/metrics.h"

namespace phasor {
namespace {

std::vector<MetricKind> video_metrics() {
  std::vector<MetricKind> kinds{
      {"answer_loss", "Answer loss", "answers", "loss", {"tokens"}, nullptr, true},
      {"answer_accuracy", "Answers", "answers", "accuracy", {"questions"}},
      {"answers_by_frames", "Answers", "record_frames", "accuracy", {"questions"}, "FRAMES"},
      {"valid_answers_by_frames",
       "Among valid answers",
       "record_frames",
       "valid_accuracy",
       {"valid_questions"},
       "FRAMES"}};
  for (const std::string& name : video_benchmark_names())
    kinds.push_back({name,
                     video_benchmark_title(name),
                     "benchmarks/" + name,
                     "accuracy",
                     {"fingerprint", "settings"}});
  kinds.push_back({"benchmark_mean", "Mean of benchmarks", "mean", "accuracy", {"of"}});
  kinds.push_back({"needle", "Needle", "needle", "mean", {"fingerprint", "frames", "depths"}});
  return kinds;
}

/// A video run's figures that have no section of their own in `eval`, as sections.
Json video_sections(const Json& eval) {
  Json sections = Json::object();
  // A text run has `loss` and `tokens` too, as copies of those at one of its lengths.
  if (eval.contains("tokens") && !eval.contains("lengths")) {
    for (const char* field : {"loss", "tokens", "accuracy", "questions"})
      sections["answers"][field] = eval.value(field, Json());
  }
  const std::vector<std::string> names = scored_benchmarks(eval);
  if (names.size() < 2) return sections;
  double sum = 0;
  for (const std::string& name : names) {
    const Json& score = eval["benchmarks"][name];
    sum += score["accuracy"].get<double>();
    sections["mean"]["of"][name] =
        Json::array({score.value("fingerprint", Json()), score.value("settings", Json())});
  }
  sections["mean"]["accuracy"] = sum / static_cast<double>(names.size());
  return sections;
}

const MetricsRegistration registration({40, video_metrics, video_sections});

}  // namespace

}  // namespace phasor
