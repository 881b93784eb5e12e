#pragma once

#include "models/detection/deformable_layers.h"
#include "models/segmentation/mask_loss.h"
#include "models/segmentation/segmenter.h"

namespace phasor {

struct Mask2FormerOptions : QueryShape {
  Mask2FormerOptions()
      : QueryShape{.queries = 100, .decoder_layers = 9, .encoder_mlp_width = 1024} {}

  int64_t points = 12544;

  void declare(Keys& keys);
  void check(const Config& config) const { check_shape(config, "mask2former."); }
};

/// Mask2Former (Cheng et al. 2022), with one mask for each class of an image.
class Mask2Former final : public Segmenter {
 public:
  Mask2Former(ParameterStore& store, const std::vector<int64_t>& widths, int64_t classes,
              const Mask2FormerOptions& options);

  MaskPredictions predict(const TensorList& maps, bool activation_checkpointing = false) const;

  at::Tensor scores(const TensorList& maps, Extent padded) const override;
  at::Tensor probabilities(const at::Tensor& scores) const override;

  std::vector<LossTerm> loss_terms() const override { return mask_loss_terms(); }
  void prepare(Batch& batch, RandomKey key) const override;
  void add_losses(const TensorList& maps, const Batch& batch, const Mode& mode, Collective* ranks,
                  Loss& loss) const override;

  int64_t rows_of(std::string_view name, const std::vector<Extent>& maps) const override;
  uint64_t loss_bytes(Extent padded) const override;
  /// Each query's mask, before and after the sigmoid.
  uint64_t scoring_bytes() const override { return 2 * options_.queries * sizeof(float); }

 private:
  struct Layer {
    QueryAttention cross;
    QueryAttention self;
    FeedForward mlp;
  };

  Mask2FormerOptions options_;
  // Both from the coarsest map on: first those that the encoder takes, then the others.
  std::vector<NormedConvolution> inputs_;
  std::vector<NormedConvolution> outputs_;
  int64_t levels_;
  DeformableEncoder encoder_;
  Convolution pixels_;
  const Parameter& level_table_;
  const Parameter& initial_queries_;
  const Parameter& query_positions_;
  std::vector<Layer> layers_;
  Norm norm_;
  Perceptron masks_;
  Convolution classes_;
};

}  // namespace phasor
