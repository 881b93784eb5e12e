#pragma once

#include <memory>

#include "models/gpt2/gpt2_options.h"
#include "models/layers/block.h"
#include "models/model.h"

namespace phasor {

/// GPT-2 (Radford et al. 2019), with its output tied to its embedding and any positional encoding.
class Gpt2 final : public Model {
 public:
  Gpt2(const Gpt2Options& options, int64_t vocabulary, const Layout& layout,
       const EncodingChoice& encoding, const Config& config);

  using Model::encoding;
  using Model::shape;
  const EncodingStack& encoding(int64_t /*layer*/) const override { return encoding_; }
  const ModelShape& shape(int64_t /*layer*/) const override { return shape_; }

  /// [vocabulary, width]: the embedding, and the output projection.
  const Parameter& embedding() const { return embedding_; }
  int64_t vocabulary() const { return embedding_.spec().shape[0]; }

  /// int64 `ids` [batch, tokens] to what the output projection takes, [batch, tokens, width].
  at::Tensor hidden(const at::Tensor& ids, Pass& pass, const Mode& mode = {}) const;
  /// fp32 [..., vocabulary]. Training never needs them all; see `ops::linear_cross_entropy`.
  at::Tensor logits(const at::Tensor& hidden) const;
  /// `hidden` of the next `ids` of a text, using and extending the cache in `state`.
  at::Tensor decode(const at::Tensor& ids, DecodeState& state) const;

  /// 6 per weight, and causal attention.
  double flops_per_token() const override;
  /// An estimate of the most that a pass holds at once, apart from logits, if the activations of
  /// `kept_blocks` blocks exist together: all in plain training, one when recomputing.
  uint64_t activation_bytes(int64_t samples, int64_t length, at::ScalarType precision,
                            int64_t kept_blocks) const;

 private:
  ModelShape shape_;
  const Parameter& embedding_;
  EncodingStack encoding_;
  std::vector<Block> blocks_;
  LayerNorm norm_;
};

}  // namespace phasor
