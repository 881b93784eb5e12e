// LongVideoBench (Wu et al. 2024), as in longvideobench/LongVideoBench.

#include <algorithm>

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"

namespace phasor {
namespace {

std::vector<std::string> longvideobench_options(const Annotation& record) {
  if (!record.has("option0")) return record.options("candidates");
  std::vector<std::string> options{record.text_or_blank("option0"),
                                   record.text_or_blank("option1")};
  for (const char* key : {"option2", "option3", "option4"}) {
    if (record.has(key) && record.field(key) != "N/A") options.push_back(record.text_or_blank(key));
  }
  return options;
}

}  // namespace

QuestionSet load_longvideobench(const fs::path& path) {
  const Download download(path, {"lvb_val.json", "validation*.parquet"});
  const std::vector<Annotation> records = download.records();
  const bool has_answers = std::ranges::any_of(records, [](const Annotation& record) {
    return record.has("correct_choice") && record.number("correct_choice") >= 0;
  });
  QuestionSet set;
  for (const Annotation& record : records) {
    const double duration = record.number("duration");
    if (duration <= 0) record.refuse("duration", "seconds above 0");
    VideoQuestion question{
        .id = record.text("id"),
        .clip = Clip{.path = download.locate({"videos", ""}, {record.text("video_path")}),
                     .end = duration},
        .bare_prompt = record.text_or_blank("question"),
        .options = longvideobench_options(record),
        .tasks = tasks_in(record, {"duration_group", "question_category", "topic_category"})};
    question.prompt = lettered_prompt("Question: " + question.bare_prompt, question.options);
    if (has_answers) question.answer = record.index("correct_choice", std::ssize(question.options));
    if (record.has("subtitle_path")) {
      constexpr const char* kOffset = "starting_timestamp_for_subtitles";
      set.subtitles[question.id] = {download.locate({"subtitles"}, {record.text("subtitle_path")}),
                                    record.has(kOffset) ? record.number(kOffset) : 0, duration};
    }
    set.add(record, question);
  }
  return set;
}

}  // namespace phasor
