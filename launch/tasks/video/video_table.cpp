#include <fmt/ranges.h>

#include "datasets/video/benchmarks/benchmark.h"
#include "launch/tasks/video/video_settings.h"
#include "launch/trainer/task/evaluation.h"

namespace phasor {
namespace {

std::string validation_lines(const Json& result) {
  const auto line = [](const std::string& kind, const Json& score) {
    return fmt::format("{:<24} {:>9} {:>8.2f}\n", kind, score.at("questions").get<int64_t>(),
                       number_in(score, "accuracy"));
  };
  std::string text = fmt::format("eval loss {:.4f} over {} tokens\n{:<24} {:>9} {:>8}\n",
                                 number_in(result, "loss"), result.at("tokens").get<int64_t>(),
                                 "kind", "questions", "accuracy");
  const Json kinds = result.value("kinds", Json::object());
  for (const auto& [kind, score] : kinds.items()) text += line(kind, score);
  return text + line("all", result);
}

std::string frames_lines(const Json& scores) {
  return fmt::format("{:>6} {:>8} {:>8} {:>12}\n", "frames", "loss", "accuracy", "among valid") +
         by_size(scores, 6, [](int64_t frames, const Json& score) {
           return fmt::format("{:>6} {:>8.4f} {:>8.2f} {:>12}\n", frames, number_in(score, "loss"),
                              number_in(score, "accuracy"),
                              score.contains("valid_accuracy")
                                  ? fmt::format("{:.2f}", number_in(score, "valid_accuracy"))
                                  : "-");
         });
}

std::string needle_lines(const Json& needle) {
  std::string text = fmt::format("needles found: {:.2f}%\n{:>14} {:>5}\n",
                                 number_in(needle, "mean"), "frames \\ depth",
                                 fmt::join(needle.at("depths").get<std::vector<double>>(), " "));
  for (size_t row = 0; row < needle.at("frames").size(); ++row) {
    text += fmt::format("{:>14} {:>5.0f}\n", needle["frames"][row].get<int64_t>(),
                        fmt::join(needle.at("accuracy")[row].get<std::vector<double>>(), " "));
  }
  return text;
}

std::string attention_lines(const Json& attention) {
  std::string text = fmt::format("attention by frame: {:.3f}\nand by cell:\n",
                                 fmt::join(attention.at("frames").get<std::vector<double>>(), " "));
  for (const Json& row : attention.at("share"))
    text += fmt::format("  {:.4f}\n", fmt::join(row.get<std::vector<double>>(), " "));
  return text;
}

}  // namespace

std::string VideoSettings::table(const Json& result, bool in_detail) const {
  const bool is_shuffled = result.contains("shuffled_frames") &&
                           (result.contains("loss") || result.contains("benchmarks"));
  std::string text = is_shuffled ? "with frames in a random order\n" : "";
  if (result.contains("loss")) text += validation_lines(result);
  if (result.contains("record_frames")) text += frames_lines(result["record_frames"]);
  const Json benchmarks = result.value("benchmarks", Json::object());
  for (const auto& [name, score] : benchmarks.items()) text += score_table(name, score, in_detail);
  if (result.contains("needle")) text += needle_lines(result["needle"]);
  if (in_detail && result.contains("attention")) text += attention_lines(result["attention"]);
  return text;
}

}  // namespace phasor
