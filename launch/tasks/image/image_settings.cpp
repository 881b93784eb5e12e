#include "launch/tasks/image/image_settings.h"

#include "launch/tools/convert/export.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {
namespace {

constexpr int64_t kMostImageTokens = 1 << 20;

std::string accuracy_row(int64_t resolution, const Json& score, bool by_layer) {
  std::string rows = fmt::format("{:>10} {:>8} {:>8.4f} {:>7.2f} {:>7.2f}\n", resolution,
                                 score.at("images").get<int64_t>(), number_in(score, "loss"),
                                 number_in(score, "top1"), number_in(score, "top5"));
  int layer = 0;
  for (const Json& own : by_layer ? score.value("layers", Json::array()) : Json::array()) {
    rows += fmt::format("{:>19} {:>2}: attends {:.1f} pixels away, entropy {:.2f}\n", "layer",
                        layer++, number_in(own, "distance"), number_in(own, "entropy"));
  }
  return rows;
}

std::unique_ptr<TaskSettings> make_image_settings(const std::string& preset) {
  auto settings = std::make_unique<ImageSettings>();
  settings->model.family = family_of(preset);
  return settings;
}

std::string image_summary(const Json& result) {
  return fmt::format("eval loss {:.4f}, top-1 {:.2f}%, top-5 {:.2f}%", number_in(result, "loss"),
                     number_in(result, "top1"), number_in(result, "top5"));
}

const TaskRegistration registration("image",
                                    {vision_presets,
                                     make_image_settings,
                                     "data.image_size",
                                     "eval.resolutions",
                                     "resolution",
                                     {"top1", "images", [](double top1) { return 100 - top1; },
                                      image_summary}});

}  // namespace

void ImageLossOptions::declare(Keys& keys) {
  keys.add("loss.name", name,
           "Softmax cross-entropy, or binary cross-entropy (BCE) with target 1 for each class of a "
           "mixed image")
      .one_of({"cross_entropy", "binary"});
  keys.add("loss.smoothing", smoothing, "Label smoothing")
      .known_as({"label_smoothing"})
      .at_least(0)
      .below(1);
}

void ImageEvalOptions::declare(Keys& keys) {
  keys.add("eval.resolutions", resolutions,
           "Image heights to evaluate at, for the last step and `phasor eval`; empty for the "
           "training size")
      .between(1, kMaxResolution)
      .may_change()
      .takes_single = true;
  keys.add("eval.images", images, "Most validation images to score; 0 turns evaluation off")
      .at_least(0)
      .may_change();
  keys.add("eval.attention_images", attention_images,
           "Images on which attention distance and entropy are measured, at each resolution")
      .between(0, 100000)
      .may_change();
}

void ImageSettings::declare(Keys& keys) {
  images.declare(keys);
  model.declare(keys);
  augment.declare(keys);
  loss.declare(keys);
  eval.declare(keys);
}

void ImageSettings::check(const RunConfig& config) const {
  const Config& keys = config.config;
  images.check(keys);
  model.check(keys);
  augment.check(keys);
  if (augment.repeats > 1 && !config.train.shuffle)
    keys.refuse("augment.repeats", "would show only the first images without train.shuffle");
  const auto check_size = [&](const char* key, Extent size) {
    if (size.columns <= kMaxResolution &&
        size.in_tiles({model.patch_size, model.patch_size}).area() <= kMostImageTokens)
      return;
    keys.refuse(
        key, fmt::format("makes images of {} by {}; expected sides up to {} and at most {} patches",
                         size.rows, size.columns, kMaxResolution, kMostImageTokens));
  };
  check_size("data.image_size", images.size());
  for (const int64_t resolution : eval.resolutions)
    check_size("eval.resolutions", size_at(resolution));
}

Extent ImageSettings::size_at(int64_t resolution) const {
  const auto [rows, columns] = images.size();
  return {resolution, std::max<int64_t>(1, ((resolution * columns) + (rows / 2)) / rows)};
}

std::string ImageSettings::table(const Json& result, bool in_detail) const {
  return fmt::format("{:>10} {:>8} {:>8} {:>7} {:>7}\n", "resolution", "images", "loss", "top-1",
                     "top-5") +
         by_size(result.at("resolutions"), 10, [&](int64_t resolution, const Json& score) {
           return accuracy_row(resolution, score, in_detail);
         });
}

void ImageSettings::export_model(const RunConfig& config, const ExportRequest& request) const {
  export_vision(request, config, model, images);
}

}  // namespace phasor
