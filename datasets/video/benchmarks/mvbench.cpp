// MVBench (Li et al. 2024), as in OpenGVLab/MVBench.

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

struct MvbenchSource {
  std::string folder;
  /// Where later revisions keep the videos cut to their bounds, or converted.
  std::string later_folder;
  bool has_bounds = false;
};

const std::map<std::string, MvbenchSource>& mvbench_tasks() {
  static const MvbenchSource star{"star/Charades_v1_480", "star/Charades_segment", true};
  static const MvbenchSource clevrer{"clevrer/video_validation"};
  static const MvbenchSource perception{"perception/videos"};
  static const std::map<std::string, MvbenchSource> tasks{
      {"action_antonym", {"ssv2_video", "ssv2_video_mp4"}},
      {"action_count", perception},
      {"action_localization", {"sta/sta_video", "sta/sta_video_segment", true}},
      {"action_prediction", star},
      {"action_sequence", star},
      {"character_order", perception},
      {"counterfactual_inference", clevrer},
      {"egocentric_navigation", {"vlnqa"}},
      {"episodic_reasoning", {"tvqa/frames_fps3_hq", "tvqa/video_fps3_hq_segment", true}},
      {"fine_grained_action", {"Moments_in_Time_Raw/videos"}},
      {"fine_grained_pose", {"nturgbd", "nturgbd_convert"}},
      {"moving_attribute", clevrer},
      {"moving_count", clevrer},
      {"moving_direction", clevrer},
      {"object_existence", clevrer},
      {"object_interaction", star},
      {"object_shuffle", perception},
      {"scene_transition", {"scene_qa/video"}},
      {"state_change", perception},
      {"unexpected_action", {"FunQA_test/test"}}};
  return tasks;
}

Clip mvbench_clip(const Download& download, const std::string& task, const Annotation& record) {
  const MvbenchSource& source = mvbench_tasks().at(task);
  const auto locate = [&](const std::string& folder) {
    return download.locate(
        {"video/" + folder, "video/data0613/" + folder, folder, "data0613/" + folder},
        {record.text("video")});
  };
  Clip clip{locate(source.folder)};
  if (!source.later_folder.empty() && !is_on_disk(clip.path)) {
    if (const fs::path cut = locate(source.later_folder); is_on_disk(cut)) return {cut};
  }
  if (task == "episodic_reasoning") clip.folder_rate = 3;
  if (!source.has_bounds || (!record.has("start") && !record.has("end"))) return clip;
  const double start = std::max(record.number("start"), 0.0);
  const double end = record.number("end");
  if (end > start) {
    clip.start = start;
    clip.end = end;
  } else {
    log::warn("{}: the clip from {} to {} s is empty, so the whole video is shown", record.where(),
              start, end);
  }
  return clip;
}

}  // namespace

QuestionSet load_mvbench(const fs::path& path) {
  const Download download(path, {"json/*_*.json"});
  QuestionSet set;
  for (const fs::path& file : download.files()) {
    const std::string task = to_lower(file.stem().string());
    if (!mvbench_tasks().contains(task)) {
      if (!fs::is_directory(path))
        fail("{}: expected a file named after a task of MVBench, such as action_count.json", file);
      log::warn("{} is not named after a task of MVBench, and is left out", file);
      continue;
    }
    int64_t number = 0;
    for (const Annotation& record : read_annotations(file)) {
      VideoQuestion question{.id = fmt::format("{}/{}", task, ++number),
                             .clip = mvbench_clip(download, task, record),
                             .bare_prompt = record.text_or_blank("question"),
                             .options = record.options("candidates"),
                             .tasks = {{"task", task}}};
      question.prompt = bracketed_prompt(
          "Carefully watch the video and pay attention to the cause and sequence of events, the "
          "detail and movement of objects, and the action and pose of persons.",
          question.bare_prompt, question.options);
      set.add(record, question, option_by_text(record.text_or_blank("answer"), question.options),
              "answer");
    }
  }
  expect_tasks(set, path, mvbench_tasks().size());
  return set;
}

}  // namespace phasor
