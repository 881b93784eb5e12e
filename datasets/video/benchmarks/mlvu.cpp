// MLVU's multiple-choice tasks (Zhou et al. 2024), as in MLVU/MVLU or in the copy for lmms-eval.

#include <array>

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Each names a file and a folder of videos.
constexpr std::array<std::string_view, 7> kMlvuParts{
    "1_plotQA", "2_needle", "3_ego", "4_count", "5_order", "6_anomaly_reco", "7_topic_reasoning"};

std::string mlvu_task(const Annotation& record, const fs::path& file) {
  if (record.has("task_type")) return record.text("task_type");
  for (const std::string_view part : kMlvuParts) {
    if (to_lower(file.stem().string()) == to_lower(part)) return std::string(part.substr(2));
  }
  const std::string task = record.text("question_type");
  return task == "findNeedle" ? "needle" : task;
}

fs::path mlvu_video(const Download& download, const std::string& task, const std::string& name) {
  std::vector<std::string> folders{"video/" + task, "video", "videos", ""};
  for (const std::string_view part : kMlvuParts) {
    if (part.substr(2) == task) folders.insert(folders.begin(), fmt::format("video/{}", part));
  }
  return download.locate(folders, {name});
}

}  // namespace

QuestionSet load_mlvu(const fs::path& path) {
  const Download download(path, {"MLVU/json/[1-7]_*.json", "json/[1-7]_*.json", "data/[1-7]_*.json",
                                 "mlvu/test*.parquet", "data/test*.parquet"});
  QuestionSet set;
  std::map<std::string, int64_t> counts;
  for (const fs::path& file : download.files()) {
    for (const Annotation& record : read_annotations(file)) {
      const std::string task = mlvu_task(record, file);
      // The copy has its options within the question, and a letter as the answer.
      const bool is_copy = record.has("video_name");
      SplitQuestion parts =
          is_copy ? split_question(record.text_or_blank("question")) : SplitQuestion();
      if (parts.options.size() < 2)
        parts = {record.text_or_blank("question"), record.options("candidates")};
      const VideoQuestion question{
          .id = fmt::format("{}/{}", task, ++counts[task]),
          .clip = Clip{mlvu_video(download, task, record.text(is_copy ? "video_name" : "video"))},
          .prompt =
              bracketed_prompt("Carefully watch this video and pay attention to every detail.",
                               parts.question, parts.options),
          .bare_prompt = parts.question,
          .options = parts.options,
          .tasks = {{"task", task}}};
      const auto find = is_copy ? option_by_letter : option_by_text;
      set.add(record, question, find(record.text_or_blank("answer"), parts.options), "answer");
    }
  }
  expect_tasks(set, path, kMlvuParts.size());
  return set;
}

}  // namespace phasor
