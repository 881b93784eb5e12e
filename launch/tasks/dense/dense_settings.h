#pragma once

#include "datasets/image/classes.h"
#include "datasets/image/dense/options.h"
#include "launch/trainer/config/task_registry.h"
#include "models/vision/backbone.h"

namespace phasor {

class DenseModel;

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

  DenseImageOptions data;
  BackboneOptions backbone;
  std::string head;
  DenseEvalOptions eval;

  void declare(Keys& keys) override;
  void check(const RunConfig& config) const override;
  std::vector<Picture> preview(const RunConfig& config, int64_t count) const override;
  std::unique_ptr<TrainingTask> open_training(const RunConfig& config) const override;
  std::unique_ptr<Model> declare_model(const RunConfig& config,
                                       const StoredModel& stored) const override;
  std::unique_ptr<Evaluator> open_evaluator(const RunConfig& config, const StoredModel& stored,
                                            const Model& declared) const override;
  virtual std::unique_ptr<DenseModel> make_model(const RunConfig& config,
                                                 const ClassMap& classes) const = 0;

 protected:
  struct Column {
    const char* title;
    const char* field;
  };

  /// The first column is also given for each class.
  static std::string scores_table(const Json& result, const std::vector<Column>& columns,
                                  bool by_class);
};

/// For `TaskKind::inherit`: the backbone, its encoding and its pixels' statistics are by default
/// those of `model.init`, and so is the head if that has the same task.
Settings inherit_dense_settings(Config& config, const std::vector<fs::path>& checkpoints);

}  // namespace phasor
