#pragma once

#include <memory>

#include "models/language/options.h"
#include "models/layers/block.h"
#include "models/model.h"
#include "platform/device/device.h"

namespace phasor {

/// GPT-2 (Radford et al. 2019) or one of the Llama family (Touvron et al. 2023), with any
/// positional encoding. With LoRA, only the adapters and the encoding are trained.
class LanguageModel final : public Model {
 public:
  LanguageModel(const LanguageOptions& options, int64_t vocabulary, const Layout& layout,
                const EncodingChoice& encoding, const Config& config,
                ParameterStore* shared = nullptr);

  using Model::encoding;
  using Model::shape;
  const EncodingStack& encoding(int64_t /*layer*/) const override { return encoding_; }
  const ModelShape& shape(int64_t /*layer*/) const override { return shape_; }

  /// [vocabulary, width].
  const Parameter& output() const { return head_ != nullptr ? *head_ : embedding_; }
  int64_t vocabulary() const { return embedding_.spec().shape[0]; }

  /// A pass over these tokens, which is split if the model has a context group and none is cached.
  Pass new_pass(const Tokens& tokens, DecodeState* state = nullptr) const;
  /// The final hidden states [batch, tokens, width] of int64 `ids` [batch, tokens]. In a split pass
  /// they are those of this rank's tokens; see `pick_rows`.
  at::Tensor hidden(const at::Tensor& ids, Pass& pass, const Mode& mode = {}) const;
  /// The two halves of `hidden`, with fp32 embeddings between them.
  at::Tensor embed(const at::Tensor& ids) const;
  at::Tensor transform(const at::Tensor& embeddings, Pass& pass, const Mode& mode = {}) const;
  /// fp32 [..., vocabulary]. Training never needs them all; see `ops::linear_cross_entropy`.
  at::Tensor logits(const at::Tensor& hidden) const;
  /// `hidden` of the next `ids` of a text, using and extending the KV cache in `state`.
  at::Tensor decode(const at::Tensor& ids, DecodeState& state) const;

  /// 6 FLOPs per weight, or 4 if it is frozen, plus causal attention.
  double flops_per_token() const override {
    const auto tokens = static_cast<double>(shape_.layout.tokens());
    return flops_per_token(tokens, target_share_ * tokens);
  }
  /// The share of the training tokens that go through the output projection, for that count.
  void set_target_share(double share) { target_share_ = share; }
  /// For samples of `tokens` tokens, of which `targets` go through the output projection.
  double flops_per_token(double tokens, double targets) const;
  /// Estimated peak activation memory, apart from logits. `kept_blocks` blocks hold activations at
  /// once: all in plain training, one with activation checkpointing, none in evaluation.
  uint64_t activation_bytes(int64_t samples, int64_t length, const Hardware& hardware,
                            int64_t kept_blocks) const;
  /// The same for prefilling the KV cache with one sequence.
  uint64_t decoding_bytes(int64_t length, const Hardware& hardware) const;

  /// The token that stands before each document, from which `hidden` finds `Pass::documents`.
  void set_end_of_text(std::optional<int64_t> token) { end_of_text_ = token; }

 private:
  ModelShape shape_;
  const Parameter& embedding_;
  EncodingStack encoding_;
  std::vector<Block> blocks_;
  Norm norm_;
  const Parameter* head_;
  double target_share_ = 1;
  std::optional<int64_t> end_of_text_;
  mutable std::shared_ptr<const SequenceSplit> split_;  // the last pass's
};

/// [rows, width]: a pass's hidden states at int64 `rows`, which count up through the flattened
/// batch. In a split pass every rank gets them all.
at::Tensor pick_rows(const at::Tensor& hidden, const at::Tensor& rows, const Pass& pass);

/// By a parameter's name. An encoding's are not the language model's.
bool is_language_parameter(const std::string& name);
bool is_adapter(const std::string& name);

}  // namespace phasor
