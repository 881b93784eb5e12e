// VNBench (Zhao et al. 2024), as in videoniah/VNBench.

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/error.h"

namespace phasor {

QuestionSet load_vnbench(const fs::path& path) {
  static const std::map<std::string, std::string> abilities{
      {"ret", "retrieval"}, {"ord", "ordering"}, {"cnt", "counting"}};
  constexpr int64_t kTries = 4;
  const Download download(path, {"VNBench-main-4try.json"});
  QuestionSet set;
  std::map<std::string, int64_t> tries;
  for (const Annotation& record : download.records()) {
    const fs::path video = record.text("video");
    const std::string task = record.text("type");
    const auto ability = abilities.find(task.substr(0, 3));
    if (ability == abilities.end()) record.refuse("type", "a task such as ret_edit1");
    VideoQuestion question{
        .id = fmt::format("{}_{}", video.stem().string(), record.index("try", kTries)),
        .clip =
            Clip{download.locate({"", "VNBench", "videos", "video"}, {video, video.filename()})},
        .bare_prompt = record.text_or_blank("question"),
        .options = record.options("options"),
        .item = video.stem(),
        .tasks = {{"task", task}, {"ability", ability->second}}};
    question.prompt = lettered_prompt(question.bare_prompt, question.options);
    ++tries[question.item];
    set.add(record, question, option_by_text(record.text_or_blank("gt"), question.options), "gt");
  }
  for (const auto& [video, count] : tries) {
    if (count == kTries) continue;
    fail("{}: expected {} tries of the video {:.200}, found {}", download.files().front(), kTries,
         dump_json(video), count);
  }
  expect_tasks(set, path, 9);
  return set;
}

}  // namespace phasor
