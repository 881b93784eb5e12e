#include "launch/tasks/dense/dense_settings.h"

#include "datasets/image/dense/dense_dataset.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/log.h"

namespace phasor {

void DenseEvalOptions::declare(Keys& keys) {
  keys.add("eval.resolutions", resolutions,
           "Shorter sides in pixels, for the last step and `phasor eval`; empty for the training "
           "size")
      .between(1, kMaxResolution)
      .may_change()
      .takes_single = true;
  keys.add("eval.images", images, "Most validation images to score; 0 turns evaluation off")
      .at_least(0)
      .may_change();
  keys.add("eval.drawings", drawings,
           "How many validation images are saved with their predictions drawn on them")
      .between(0, 100)
      .may_change();
  keys.add("eval.predictions", predictions,
           "The folder for drawings and detections, in place of the run's `predictions`")
      .may_change();
}

DenseSettings::DenseSettings(const std::string& preset, bool detects)
    : data(detects), backbone{.detects = detects} {
  backbone.trunk.family = family_of(preset);
  if (detects && backbone.trunk.family == VisionFamily::Vit) backbone.trunk.local_window = 14;
}

void DenseSettings::declare(Keys& keys) {
  data.declare(keys);
  backbone.declare(keys);
  eval.declare(keys);
}

void DenseSettings::check(const RunConfig& config) const {
  data.check(config.config);
  backbone.check(config.config);
  if (config.parallel.graphs)
    config.config.refuse("train.graphs",
                         "cannot serve this task, whose steps differ in their shapes or call "
                         "collectives within a forward pass");
}

std::string DenseSettings::scores_table(const Json& result, const std::vector<Column>& columns,
                                        bool by_class) {
  const auto cell = [](const Json& score, const char* field) {
    return member_or_null(score, field).is_number()
               ? fmt::format(" {:>11.2f}", score[field].get<double>())
               : fmt::format(" {:>11}", "-");
  };
  std::string table = fmt::format("{:>10} {:>8} {:>8}", "resolution", "images", "loss");
  for (const Column& column : columns) table += fmt::format(" {:>11}", column.title);
  return table + "\n" +
         by_size(result.at("resolutions"), 10, [&](int64_t resolution, const Json& score) {
           std::string rows =
               fmt::format("{:>10} {:>8} {:>8.4f}", resolution, score.at("images").get<int64_t>(),
                           number_in(score, "loss"));
           for (const Column& column : columns) rows += cell(score, column.field);
           rows += "\n";
           for (const Json& own : by_class ? score.value("classes", Json::array()) : Json::array())
             rows += fmt::format("{:>28}{}\n", own.at("name").get<std::string>(),
                                 cell(own, columns[0].field));
           if (score.contains("detections"))
             rows +=
                 fmt::format("{:>10} detections: {}\n", "", score["detections"].get<std::string>());
           return rows;
         });
}

}  // namespace phasor
