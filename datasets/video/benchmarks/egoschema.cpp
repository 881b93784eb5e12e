// EgoSchema (Mangalam et al. 2023), as in egoschema/EgoSchema or lmms-lab/egoschema.

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kEgoschemaOptions = 5;

/// By video, the 500 answers that are public.
std::map<std::string, int64_t> egoschema_answers(const Download& download) {
  std::map<std::string, int64_t> answers;
  const fs::path original = download.locate({""}, {"subset_answers.json"});
  if (is_on_disk(original)) {
    const Json all = parse_json(read_annotation_text(original), original.string());
    const Annotation record(all, original.string());
    for (const auto& [video, answer] : all.items())
      answers[video] = record.index(video, kEgoschemaOptions);
    return answers;
  }
  for (const fs::path& file : files_matching(download.root(), {"Subset/*.parquet"})) {
    for (const Annotation& record : read_annotations(file))
      answers[record.text("video_idx")] = record.index("answer", kEgoschemaOptions);
  }
  return answers;
}

std::vector<std::string> egoschema_options(const Annotation& record) {
  if (record.has("option")) return without_letters(record.options("option"));
  std::vector<std::string> options;
  options.reserve(kEgoschemaOptions);
  for (int64_t index = 0; index < kEgoschemaOptions; ++index)
    options.push_back(record.text_or_blank(fmt::format("option {}", index)));
  return options;
}

}  // namespace

QuestionSet load_egoschema(const fs::path& path) {
  const bool only_subset = to_lower(path.filename().string()) == "subset_answers.json";
  if (only_subset && !is_on_disk(path)) fail("{}: no such file", path);
  const Download download(only_subset ? path.parent_path() / "questions.json" : path,
                          {"questions.json", "GENERATION/test*.parquet", "MC/test*.parquet",
                           "MC_PPL/test*.parquet", "Subset/test*.parquet"});
  const std::map<std::string, int64_t> answers = egoschema_answers(download);
  if (answers.empty()) {
    log::warn("{} has no subset_answers.json and no folder Subset, so there is no accuracy",
              download.root());
  }
  QuestionSet set;
  for (const Annotation& record : download.records()) {
    const std::string video = record.text(record.has("video_idx") ? "video_idx" : "q_uid");
    if (only_subset && !answers.contains(video)) continue;
    VideoQuestion question{.id = video,
                           .clip = Clip{download.locate({"videos", "videos/videos", ""},
                                                        {video + ".mp4", video + ".MP4"})},
                           .bare_prompt = record.text_or_blank("question"),
                           .options = egoschema_options(record)};
    question.prompt = lettered_prompt(question.bare_prompt, question.options);
    if (answers.contains(video)) question.answer = answers.at(video);
    if (question.answer >= std::ssize(question.options)) record.refuse("option", "five options");
    set.add(record, question);
  }
  return set;
}

}  // namespace phasor
