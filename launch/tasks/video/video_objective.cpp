#include "launch/tasks/video/video_objective.h"

#include <ATen/ATen.h>

#include "launch/tasks/token_loss.h"

namespace phasor {

at::Tensor hidden_of_targets(const VideoModel& model, const Batch& batch, Pass& pass,
                             const Mode& mode) {
  const auto& tensors = batch.tensors;
  const at::Tensor seen = tensors.contains("pixels")
                              ? model.see(tensors.at("pixels"), mode.activation_checkpointing)
                              : at::Tensor();
  return model.hidden(batch.layout.samples[0], tensors.at("ids"), seen, pass, mode)
      .index_select(0, tensors.at("predicting"));
}

std::vector<LossTerm> VideoObjective::loss_terms() const {
  return token_loss_terms(model_.language());
}

void VideoObjective::forward(const Batch& batch, Loss& loss) {
  if (batch.counts.at("targets") == 0) return;
  Pass pass{tokens_.emplace(batch.layout, batch.positions.device())};
  mode_.positions = batch.tensors.at("draws");
  const at::Tensor hidden = hidden_of_targets(model_, batch, pass, mode_);
  add_token_loss(model_.language(), hidden, batch, pass, loss);
}

}  // namespace phasor
