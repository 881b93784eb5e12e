#pragma once

#include "datasets/scenes/scene_options.h"
#include "launch/tasks/registry.h"
#include "models/dense/backbone.h"

namespace phasor {

struct DenseEvalOptions {
  std::vector<int64_t> resolutions;
  int64_t images = 50000;
  int64_t drawings = 6;
  std::optional<fs::path> predictions;

  void declare(Keys& keys);
};

/// The keys that segmentation and detection share.
struct DenseSettings : TaskSettings {
  DenseSettings(const std::string& preset, bool detects);

  SceneOptions scenes;
  BackboneOptions backbone;
  std::string head;
  DenseEvalOptions eval;

  void declare(Keys& keys) override;
  void check(const RunConfig& config) const override;
  std::vector<Picture> preview(const RunConfig& config, int64_t count) const override;

 protected:
  struct Column {
    const char* title;
    const char* field;
  };

  /// The first column is also given for each class.
  static std::string scores_table(const Json& result, const std::vector<Column>& columns,
                                  bool by_class);
};

/// For `TaskKind::borrow`: the backbone, its encoding and its pixels' statistics are by default
/// those of `model.init`, and so is the head if that has the same task.
Settings borrow_dense_settings(Config& config, const std::vector<fs::path>& checkpoints);

}  // namespace phasor
