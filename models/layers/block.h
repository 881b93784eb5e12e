#pragma once

#include "models/layers/attention.h"
#include "platform/ops/dropout/dropout.h"

namespace phasor {

/// The dropout of one forward pass. The default drops nothing.
struct Dropout {
  double probability = 0;
  RandomKey key{0};
  at::Tensor positions;  ///< Each sample's global position.

  /// `place` tells apart the uses within a model.
  at::Tensor operator()(const at::Tensor& input, std::string_view place) const {
    return ops::dropout(input, probability, key.with(place), positions);
  }
};

/// A pre-norm transformer block: attention, then a GELU network four times as wide.
class Block {
 public:
  Block(ParameterStore& store, int64_t layer, const ModelShape& shape, Deviations deviations);

  void operator()(Residual& residual, Pass& pass, const EncodingStack& encoding,
                  const Dropout& dropout) const;

  /// The same, but backward computes the block again instead of keeping its activations.
  void recomputed(Residual& residual, Pass& pass, const EncodingStack& encoding,
                  const Dropout& dropout) const;

 private:
  int64_t layer_;
  std::string name_;
  LayerNorm attention_norm_;
  Attention attention_;
  LayerNorm mlp_norm_;
  Linear up_;
  Linear down_;
};

}  // namespace phasor
