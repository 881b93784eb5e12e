#pragma once

#include "models/language/language_model.h"
#include "platform/train/objective.h"

namespace phasor {

/// The cross-entropy of a batch's `targets`, and the terms of the encoding.
std::vector<LossTerm> token_loss_terms(const LanguageModel& model);
/// Adds those for a pass whose `hidden` is the model's output, with a target for each token, or
/// comes from `pick_rows`.
void add_token_loss(const LanguageModel& model, const at::Tensor& hidden, const Batch& batch,
                    const Pass& pass, Loss& loss);

}  // namespace phasor
