#pragma once

#include "models/vision/image_model.h"

namespace phasor {

/// The Vision Transformer (Dosovitskiy et al. 2021) as DeiT-III has it (Touvron et al. 2022).
class Vit final : public ImageModel {
 public:
  Vit(const VisionOptions& options, int64_t classes, Extent training_size,
      const EncodingChoice& encoding, const Config& config);

  const ModelShape& shape(int64_t /*layer*/) const override { return shape_; }
  const EncodingStack& encoding(int64_t /*layer*/) const override { return encoding_; }

  at::Tensor logits(const at::Tensor& patches, const Mode& mode, PassExtras& extras) const override;

 private:
  Layout layout(int64_t layer, Extent size) const override;

  ModelShape shape_;
  const Parameter* class_token_;
  EncodingStack encoding_;
  std::optional<Norm> norm_;
  std::optional<Linear> head_;
};

}  // namespace phasor
