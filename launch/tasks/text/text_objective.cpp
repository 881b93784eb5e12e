#include "launch/tasks/text/text_objective.h"

namespace phasor {
TextObjective::TextObjective(const LanguageModel& model, double dropout, uint64_t seed,
                             bool activation_checkpointing)
    : model_(model),
      dropout_(dropout),
      dropout_key_(RandomKey(seed).with("dropout")),
      recompute_(activation_checkpointing) {}

const Tokens& TextObjective::tokens_of(const Batch& batch) {
  if (!tokens_ || tokens_->layout() != batch.layout) {
    return tokens_.emplace(batch.layout, batch.positions.device());
  }
  return *tokens_;
}

void TextObjective::forward(const Batch& batch, Loss& loss) {
  Pass pass = model_.new_pass(tokens_of(batch));
  const at::Tensor hidden = model_.hidden(batch.tensors.at("tokens"), pass,
                                          {dropout_, dropout_key_, batch.positions, recompute_});
  add_token_loss(model_, hidden, batch, pass, loss);
}

}  // namespace phasor
