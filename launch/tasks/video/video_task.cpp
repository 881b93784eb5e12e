#include "launch/tasks/video/video_task.h"

#include <ATen/ATen.h>

#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

constexpr const char* kAnswerLoss = "cross_entropy";

}  // namespace

at::Tensor hidden_of_targets(const VideoModel& model, const Batch& batch, Pass& pass,
                             const Mode& mode) {
  const auto& tensors = batch.tensors;
  const at::Tensor seen =
      tensors.contains("pixels") ? model.see(tensors.at("pixels"), mode.recompute) : at::Tensor();
  return model.hidden(batch.layout.samples[0], tensors.at("ids"), seen, pass, mode)
      .index_select(0, tensors.at("predicting"));
}

std::vector<LossTerm> VideoTask::loss_terms() const {
  std::vector<LossTerm> terms{{kAnswerLoss, "targets"}};
  for (const std::string& name : model_.loss_terms()) terms.push_back({name, "tokens"});
  return terms;
}

void VideoTask::forward(const Batch& batch, Loss& loss) {
  if (batch.counts.at("targets") == 0) return;
  Pass pass{tokens_.emplace(batch.layout, batch.positions.device())};
  mode_.positions = batch.tensors.at("draws");
  const at::Tensor hidden = hidden_of_targets(model_, batch, pass, mode_);
  const auto [losses, gradient] = ops::linear_cross_entropy(
      hidden, model_.language().output(), batch.tensors.at("targets"), loss.scale(kAnswerLoss));
  loss.add(kAnswerLoss, losses.sum(at::kDouble), hidden, gradient);
  for (const auto& [term, sum] : pass.losses) loss.add(term, sum);
}

}  // namespace phasor
