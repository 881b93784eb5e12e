#pragma once

#include <deque>

#include "models/vision/image_model.h"

namespace phasor {

/// The Swin Transformer (Liu et al. 2021). An encoding sees each window as an image of its own.
class Swin final : public ImageModel {
 public:
  Swin(const VisionOptions& options, int64_t classes, Extent training_size,
       const EncodingChoice& encoding, const Config& config);

  const ModelShape& shape(int64_t layer) const override { return level_of(layer).shape; }
  const EncodingStack& encoding(int64_t layer) const override { return *level_of(layer).encoding; }

 private:
  /// A stage, with the merging of four tokens into one that leads to it.
  struct Level {
    Stage stage;
    ModelShape shape;
    std::optional<Norm> merge_norm;
    const Parameter* merge_weight = nullptr;
    std::optional<EncodingStack> encoding;
  };

  Layout layout(int64_t layer, Extent size) const override;
  /// Both take the first stage's grid.
  static Extent grid_at(int64_t stage, Extent first);
  Extent window_at(int64_t stage, Extent first) const;
  const Level& level_of(int64_t layer) const;
  Encoded encode(const at::Tensor& patches, const std::vector<int64_t>& layers, const Mode& mode,
                 PassExtras& extras) const override;
  at::Tensor merged(const Level& level, const Residual& residual, Extent grid) const;

  Norm patch_norm_;
  std::deque<Level> levels_;
};

}  // namespace phasor
