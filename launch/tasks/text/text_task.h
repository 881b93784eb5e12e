#pragma once

#include <optional>

#include "models/language/language_model.h"
#include "platform/train/task.h"

namespace phasor {

/// The cross-entropy of a batch's `targets`, and the terms of the encoding.
std::vector<LossTerm> token_loss_terms(const LanguageModel& model);
/// Adds those for a pass whose `hidden` has a row for each target.
void add_token_loss(const LanguageModel& model, const at::Tensor& hidden, const Batch& batch,
                    const Pass& pass, Loss& loss);

/// Predicting the next token.
class TextTask final : public Task {
 public:
  TextTask(const LanguageModel& model, double dropout, uint64_t seed, bool recompute = false);

  std::vector<LossTerm> loss_terms() const override { return token_loss_terms(model_); }
  void forward(const Batch& batch, Loss& loss) override;

  /// The loss of each target, fp32 [samples, tokens], without dropout or gradients.
  at::Tensor token_losses(const Batch& batch);

 private:
  const Tokens& tokens_of(const Batch& batch);

  const LanguageModel& model_;
  double dropout_;
  RandomKey dropout_key_;
  bool recompute_;
  std::optional<Tokens> tokens_;
};

}  // namespace phasor
