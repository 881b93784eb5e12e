#pragma once

#include "models/vision/image_model.h"

namespace phasor {

/// The Vision Transformer (Dosovitskiy et al. 2021) as DeiT-III has it (Touvron et al. 2022). Its
/// options also make it the image half of CLIP, SigLIP or EVA-CLIP, or give it ViTDet's windows (Li
/// et al. 2022). An encoding sees each window as an image of its own, and sizes its tables for one.
class Vit final : public ImageModel {
 public:
  Vit(const VisionOptions& options, int64_t classes, Extent training_size,
      const EncodingChoice& encoding, const Config& config);
  /// A vision tower within a larger model: the first `layers` of `options.layers` blocks, without
  /// the last norm and the head. Its parameters go into `shared` under the current prefix, with the
  /// names and shapes that they have in the whole ViT. The encoding covers all layers.
  Vit(const VisionOptions& options, int64_t layers, Extent size, const EncodingChoice& encoding,
      const Config& config, ParameterStore& shared);

  const ModelShape& shape(int64_t /*layer*/) const override { return shape_; }
  const EncodingStack& encoding(int64_t /*layer*/) const override { return encoding_; }

  /// Takes what `ops::patches` gives for images of the constructor's size, and returns the patches'
  /// stream after the blocks, fp32 [images, rows * columns, width]. `mode.positions`, if it has
  /// any, are one for each image.
  at::Tensor features(const at::Tensor& patches, const Mode& mode) const;
  /// The rows and columns of `features`.
  Extent grid() const { return patch_grid(training_size()); }

 private:
  Vit(const VisionOptions& options, Extent size, const EncodingChoice& encoding,
      const Config& config, ParameterStore* shared);

  Encoded encode(const at::Tensor& patches, const std::vector<int64_t>& layers, const Mode& mode,
                 PassExtras& extras) const override;
  at::Tensor patch_tokens(Residual& residual) const {
    return residual.folded().slice(1, class_token_ != nullptr ? 1 : 0);
  }
  Extent window_in(Extent grid) const;
  Layout layout(int64_t layer, Extent size) const override;

  ModelShape shape_;
  const Parameter* class_token_;
  EncodingStack encoding_;
  std::optional<Norm> embedding_norm_;
};

}  // namespace phasor
