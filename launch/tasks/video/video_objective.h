#pragma once

#include "models/video/video_model.h"
#include "platform/train/objective.h"

namespace phasor {

/// Predicting the assistant's tokens, in the batches of `ConversationSamples`.
class VideoObjective final : public Objective {
 public:
  VideoObjective(const VideoModel& model, double dropout, uint64_t seed,
                 bool activation_checkpointing)
      : model_(model),
        mode_{.dropout = dropout,
              .key = RandomKey(seed).with("dropout"),
              .activation_checkpointing = activation_checkpointing} {}

  std::vector<LossTerm> loss_terms() const override;
  void forward(const Batch& batch, Loss& loss) override;

 private:
  const VideoModel& model_;
  Mode mode_;
  std::optional<Tokens> tokens_;  // A recomputing backward reads them.
};

/// What the output projection takes for each target of a batch that has any, [targets, width].
at::Tensor hidden_of_targets(const VideoModel& model, const Batch& batch, Pass& pass,
                             const Mode& mode = {});

}  // namespace phasor
