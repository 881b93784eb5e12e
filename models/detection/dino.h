#pragma once

#include "models/detection/box_loss.h"
#include "models/detection/deformable_layers.h"

namespace phasor {

struct DinoOptions : QueryShape {
  DinoOptions() : QueryShape{.queries = 900, .decoder_layers = 6, .encoder_mlp_width = 2048} {}

  DenoisingOptions denoising;

  void declare(Keys& keys);
  void check(const Config& config) const { check_shape(config, "dino."); }
};

/// The DINO detector (Zhang et al. 2023) over four scales, with separate class and box heads for
/// the encoder and for each decoder layer.
class Dino {
 public:
  /// With fewer than four maps, it makes one more from the coarsest.
  Dino(ParameterStore& store, const std::vector<int64_t>& widths, int64_t classes,
       const DinoOptions& options);

  /// The images of one pass.
  struct Input {
    TensorList maps;
    Extent padded;
    std::vector<Extent> sizes;
    /// Each image's `noised` queries and how many objects they come from; none in evaluation.
    std::vector<Objects> noised;
    std::vector<int64_t> objects;
    bool activation_checkpointing = false;
  };

  struct Output {
    /// Of the encoder's proposals, and then of each layer.
    BoxPredictions found;
    /// Of each layer, with as many queries as the image that has most.
    BoxPredictions denoised;
  };

  Output predict(const Input& input) const;

  /// A `RowCounter`.
  int64_t rows_of(std::string_view name, const std::vector<Extent>& maps) const;

 private:
  struct Layer {
    QueryAttention self;
    DeformableAttention cross;
    FeedForward mlp;
  };

  /// Predicts class logits, and an offset to the logits of the query's box.
  struct PredictionHead {
    Convolution classes;
    Perceptron box;
  };

  /// The encoder's top-k cells: logits and boxes [batch, queries, ...].
  BoxPredictions propose(const at::Tensor& memory, const Cells& cells) const;

  DinoOptions options_;
  int64_t levels_;
  std::vector<NormedConvolution> inputs_;
  DeformableEncoder encoder_;
  Convolution proposal_;
  Norm proposal_norm_;
  const Parameter& initial_queries_;
  const Parameter& label_table_;
  Perceptron positions_;
  std::vector<Layer> layers_;
  Norm norm_;
  std::vector<PredictionHead> heads_;  // the last is the encoder's
};

}  // namespace phasor
