#pragma once

#include "models/vision/image_model.h"
#include "models/vision/pyramid.h"

namespace phasor {

struct BackboneOptions {
  VisionOptions trunk{.is_backbone = true, .windows_grow = false};
  /// Leaves out the finest map, and gives a ViT a coarser one.
  bool detects = false;
  std::vector<int64_t> taps;
  int64_t pyramid_width = 256;
  double lr_scale = 1;

  void declare(Keys& keys);
  void check(const Config& config) const;
};

/// How many rows the head's matrix of this name multiplies in one image, given the sizes of the
/// maps.
using RowCounter = std::function<int64_t(std::string_view name, const std::vector<Extent>& maps)>;

/// A ViT or Swin that gives feature maps at several scales. The trunk's parameters have the names
/// that they have in a classifier. All others, which include those of a head that is declared in
/// its store, start with `head.`.
class Backbone : public Model {
 public:
  Backbone(const BackboneOptions& options, Extent training_size, const EncodingChoice& encoding,
           const Config& config)
      : Backbone(options, make_image_model(options.trunk, 0, training_size, encoding, config)) {}

  /// Takes what `ops::patches` gives. The maps cover `padded` pixels, each with half the sides of
  /// the one before, in the run's precision.
  TensorList maps(const at::Tensor& patches, const Mode& mode, PassExtras& extras) const;
  const std::vector<int64_t>& widths() const { return widths_; }
  /// An image's size once zeros below and to its right have made it fit the strides.
  Extent padded(Extent size) const;

  const ImageModel& trunk() const { return *trunk_; }
  const ModelShape& shape(int64_t layer) const override { return trunk_->shape(layer); }
  const EncodingStack& encoding(int64_t layer) const override { return trunk_->encoding(layer); }
  int64_t tokens_per_sample() const override {
    return trunk_->tokens(padded(trunk_->training_size()));
  }
  double lr_scale_of(const Parameter& parameter, double layer_decay) const override;

  /// For the two estimates, which count matrices only.
  void count_head_by(RowCounter counter) { head_rows_ = std::move(counter); }
  double flops_per_token() const override;
  /// For one image.
  uint64_t activation_bytes(Extent size, at::ScalarType precision, ImageModel::Keeps keeps) const;

 private:
  Backbone(BackboneOptions options, std::unique_ptr<ImageModel> trunk);

  bool is_vit() const { return options_.trunk.family == VisionFamily::Vit; }
  /// Calls `take` with the shape of each matrix beyond the trunk, and the rows that it multiplies.
  void visit_matrices(Extent size, const std::function<void(at::IntArrayRef, int64_t)>& take) const;

  BackboneOptions options_;
  std::unique_ptr<ImageModel> trunk_;
  std::vector<int64_t> layers_;  // whose streams are read
  std::vector<int64_t> widths_;
  int64_t largest_stride_;
  std::vector<PyramidLevel> pyramid_;  // a ViT's
  std::vector<Norm> norms_;            // Swin's
  RowCounter head_rows_;
};

}  // namespace phasor
