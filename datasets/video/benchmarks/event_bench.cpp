// Event-Bench (Du et al. 2024), as in RUCAIBox/Event-Bench.

#include <algorithm>

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"

namespace phasor {

QuestionSet load_event_bench(const fs::path& path) {
  const Download download(path, {"test.jsonl"});
  QuestionSet set;
  int64_t number = 0;
  for (const Annotation& record : download.records()) {
    VideoQuestion question{
        .clip = Clip{download.locate({"videos", "video", ""}, {record.text("video")})},
        .bare_prompt = record.text_or_blank("question"),
        .options = record.options("candidates"),
        .item = std::to_string(++number),
        .tasks = {{"task", record.text(record.has("task_type") ? "task_type" : "task")}}};
    const int64_t count = std::ssize(question.options);
    auto answer = option_by_text(record.text_or_blank("answer"), question.options);
    if (!answer) answer = option_by_letter(record.text_or_blank("answer"), question.options);
    for (int64_t rotation = 0; rotation < count; ++rotation) {
      question.id = fmt::format("{}/{}", number, rotation);
      question.prompt = lettered_prompt(question.bare_prompt, question.options);
      set.add(record, question, answer, "answer");
      std::ranges::rotate(question.options, question.options.begin() + 1);
      if (answer) answer = (*answer + count - 1) % count;
    }
  }
  expect_tasks(set, path, 6);
  return set;
}

}  // namespace phasor
