#pragma once

#include "datasets/image/augment/options.h"
#include "launch/trainer/config/task_registry.h"
#include "models/vision/options.h"

namespace phasor {

struct ImageLossOptions {
  std::string name = "cross_entropy";
  double smoothing = 0;

  void declare(Keys& keys);
};

struct ImageEvalOptions {
  std::vector<int64_t> resolutions;
  int64_t images = 50000;
  int64_t attention_images = 32;

  void declare(Keys& keys);
};

/// `task = "image"`: classifying images.
struct ImageSettings final : TaskSettings {
  ImageOptions images;
  VisionOptions model;
  AugmentOptions augment;
  ImageLossOptions loss;
  ImageEvalOptions eval;

  void declare(Keys& keys) override;
  void check(const RunConfig& config) const override;
  std::unique_ptr<TrainingTask> open_training(const RunConfig& config) const override;
  std::unique_ptr<Model> declare_model(const RunConfig& config,
                                       const StoredModel& stored) const override;
  std::unique_ptr<Evaluator> open_evaluator(const RunConfig& config, const StoredModel& stored,
                                            const Model& declared) const override;
  void export_model(const RunConfig& config, const ExportRequest& request) const override;
  std::string table(const Json& result, bool in_detail) const override;
  std::vector<Picture> preview(const RunConfig& config, int64_t count) const override;

  /// A resolution is a height. The width keeps the shape of `data.image_size`.
  Extent size_at(int64_t resolution) const;
};

}  // namespace phasor
