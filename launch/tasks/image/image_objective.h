#pragma once

#include "launch/tasks/image/image_settings.h"
#include "models/vision/image_model.h"

namespace phasor {

/// Classifying augmented images.
class ImageObjective final : public Objective {
 public:
  ImageObjective(const ImageModel& model, const ImageSettings& settings, uint64_t seed,
                 bool activation_checkpointing)
      : model_(model), settings_(settings), seed_(seed), recompute_(activation_checkpointing) {}

  std::vector<LossTerm> loss_terms() const override;
  void forward(const Batch& batch, Loss& loss) override;

 private:
  const ImageModel& model_;
  const ImageSettings& settings_;
  uint64_t seed_;
  bool recompute_;
};

/// The loss of each sample, from its fp32 `logits` and its labels in `batch`. The binary one is the
/// mean over the classes.
at::Tensor image_losses(const at::Tensor& logits, const Batch& batch,
                        const ImageLossOptions& options);

}  // namespace phasor
