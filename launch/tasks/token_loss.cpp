#include "launch/tasks/token_loss.h"

#include <ATen/ATen.h>

#include "platform/attention/sequence_split.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

constexpr const char* kCrossEntropy = "cross_entropy";

}  // namespace

std::vector<LossTerm> token_loss_terms(const LanguageModel& model) {
  std::vector<LossTerm> terms{{kCrossEntropy, "targets"}};
  for (const std::string& name : model.loss_terms()) terms.push_back({name, "tokens"});
  return terms;
}

void add_token_loss(const LanguageModel& model, const at::Tensor& hidden, const Batch& batch,
                    const Pass& pass, Loss& loss) {
  at::Tensor own = hidden;
  at::Tensor targets = batch.tensors.at("targets");
  if (pass.split && hidden.dim() == 2) {
    own = pass.split->share(hidden);
    targets = pass.split->share(targets);
  } else if (pass.split) {
    targets = pass.split->own_once(targets, kNoTarget);
  }
  const auto [losses, gradient] =
      ops::linear_cross_entropy(own, model.output(), targets, loss.scale(kCrossEntropy));
  loss.add(kCrossEntropy, losses.sum(at::kDouble), own, gradient);
  // Every rank's hooks have summed over all tokens.
  for (const auto& [term, sum] : pass.losses)
    loss.add(term, pass.split ? sum / pass.split->group().size() : sum);
}

}  // namespace phasor
