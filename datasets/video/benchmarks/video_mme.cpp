// Video-MME (Fu et al. 2024), as in lmms-lab/Video-MME.

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"

namespace phasor {

QuestionSet load_video_mme(const fs::path& path) {
  const Download download(path, {"videomme/test*.parquet"});
  QuestionSet set;
  for (const Annotation& record : download.records()) {
    const std::string video = record.text("videoID");
    VideoQuestion question{
        .id = record.text("question_id"),
        .clip = Clip{download.locate({"data", "videos", ""},
                                     {video + ".mp4", video + ".MP4", video + ".mkv"})},
        .bare_prompt = record.text_or_blank("question"),
        .options = without_letters(record.options("options")),
        .tasks = tasks_in(record, {"duration", "domain", "sub_category", "task_type"})};
    question.prompt =
        "Select the best answer to the following multiple-choice question based on the video. "
        "Respond with only the letter (A, B, C, or D) of the correct option.\n" +
        lettered_prompt(question.bare_prompt, question.options, "The best answer is:");
    set.subtitles[question.id] = {download.locate({"subtitle"}, {video + ".srt"})};
    set.add(record, question, option_by_letter(record.text_or_blank("answer"), question.options),
            "answer");
  }
  return set;
}

}  // namespace phasor
