#include <fmt/ranges.h>

#include "datasets/diagnostic/diagnostic_dataset.h"
#include "datasets/diagnostic/prepare.h"
#include "datasets/image/classification/synthetic.h"
#include "datasets/image/dense/synthetic.h"
#include "datasets/prepare/options.h"
#include "datasets/text/synthetic.h"
#include "datasets/video/chat/moving_shapes.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

Words diagnostic_names() {
  Words names;
  for (const DiagnosticKind& kind : diagnostic_kinds()) names.emplace_back(kind.name);
  return names;
}

/// Ends with the option's default in each kind that has it.
std::string help_with_defaults(const DiagnosticOption& option) {
  Words defaults;
  for (const DiagnosticKind& kind : diagnostic_kinds()) {
    if (kind.defaults.contains(option.name))
      defaults.push_back(fmt::format("{} for {}", kind.defaults.at(option.name), kind.name));
  }
  return fmt::format("{} (default: {})", option.help, fmt::join(defaults, ", "));
}

class PrepareSynthetic : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> all{
        {"--out DIR", &out_, "Output folder", true},
        {"--task TASK", &task_,
         "text, image, video, segment, detect or diagnostic (default: text, or diagnostic with "
         "--kind)",
         false, [] { return Words{"text", "image", "video", "segment", "detect", "diagnostic"}; }},
        {"--kind KIND", &kind_, "A diagnostic task; see below", false, diagnostic_names},
        {"--seed N", &seed_, "Random seed"},
        {"--samples,--documents N", &samples_,
         fmt::format("Training samples (default: {} documents of 1,001 tokens, {} images, {} "
                     "videos, {} images with masks or boxes, or {} of a --kind)",
                     SyntheticOptions().documents, SyntheticImageOptions().images,
                     MovingShapesOptions().videos, SyntheticDenseOptions().images,
                     DiagnosticOptions().samples)},
        {"--frames N", &frames_,
         fmt::format("Frames per video (default: {})", MovingShapesOptions().frames)},
        {"--side N", &side_,
         fmt::format("Frame size in pixels (default: {})", MovingShapesOptions().side)},
        {"--needle", &needle_, "Videos in which one frame shows a cross, to be found"},
        {"--test-samples N", &test_samples_,
         fmt::format("Samples of a --kind for validation, and in each test set (default: {})",
                     DiagnosticOptions().test_samples)},
        {"--test SET", &tests_,
         "A test set of a --kind, in place of its longer and harder ones: a name and what differs "
         "from training, as in sparse:ignore=0.99,length=256,samples=500"}};
    for (const DiagnosticOption& option : diagnostic_options()) {
      all.push_back({fmt::format("--{} {}", option.name, option.is_whole ? "N" : "X"),
                     &setting_[option.name], help_with_defaults(option)});
    }
    all.push_back({"--json", &json_, "Print the summary as JSON"});
    return all;
  }

  std::string footer() const override {
    std::string text =
        "text: each random word is followed by its copy: kdbp=kdbp amcc=amcc\n"
        "image: a blue square is above, below, left or right of a red one\n"
        "video: questions on the direction, colours and place of a moving shape\n"
        "segment, detect: discs, squares and triangles, with masks or boxes";
    for (const DiagnosticKind& kind : diagnostic_kinds())
      text += fmt::format("\n--kind {}: {}", kind.name, kind.summary);
    return text;
  }

  int run(const Communicator& world) override {
    check_range("--seed", seed_, 0);
    const auto seed = static_cast<uint64_t>(seed_);
    const std::string task = task_.value_or(kind_ ? kDiagnosticKind : "text");
    if (task != "video" && (frames_ || side_ || needle_))
      fail("--frames, --side and --needle are for --task video");
    if (kind_.has_value() != (task == kDiagnosticKind)) {
      fail("--task diagnostic goes with --kind, and no other task does; the kinds are {}",
           fmt::join(diagnostic_names(), ", "));
    }
    DiagnosticSetting setting;
    for (const auto& [name, value] : setting_) {
      if (value) setting[name] = *value;
    }
    if (!kind_ && !setting.empty()) fail("--{} is for a --kind", setting.begin()->first);
    if (!kind_ && (test_samples_ || !tests_.empty()))
      fail("--test and --test-samples are for a --kind");
    if (kind_) {
      const DiagnosticOptions defaults;
      prepare_diagnostic({out_, *kind_, seed, samples_.value_or(defaults.samples),
                          test_samples_.value_or(defaults.test_samples), setting, tests_},
                         world);
    } else if (task == "text") {
      prepare_synthetic({out_, seed, samples_.value_or(SyntheticOptions().documents)}, world);
    } else if (task == "image") {
      prepare_synthetic_images({out_, seed, samples_.value_or(SyntheticImageOptions().images)},
                               world);
    } else if (task == "video") {
      const MovingShapesOptions defaults;
      prepare_moving_shapes(
          {out_, seed, samples_.value_or(defaults.videos), frames_.value_or(defaults.frames),
           side_.value_or(defaults.side), needle_},
          world);
    } else if (task == "segment" || task == "detect") {
      prepare_synthetic_dense({out_, task, seed, samples_.value_or(SyntheticDenseOptions().images)},
                              world);
    } else {
      fail("--task {}: expected text, image, video, segment, detect or diagnostic", task);
    }
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 private:
  std::string out_;
  int64_t seed_ = 0;
  std::optional<std::string> task_;
  std::optional<std::string> kind_;
  std::optional<int64_t> samples_;
  std::optional<int64_t> frames_;
  std::optional<int64_t> side_;
  std::optional<int64_t> test_samples_;
  Words tests_;
  std::map<std::string, std::optional<double>> setting_;
  bool needle_ = false;
  bool json_ = false;
};

const CommandRegistration<PrepareSynthetic> registration("prepare synthetic",
                                                         "Generate a small data set for any task");

}  // namespace
}  // namespace phasor
