#pragma once

#include "datasets/text/text_dataset.h"
#include "launch/trainer/task/evaluation.h"
#include "models/language/language_model.h"
#include "platform/core/json.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct TextEvaluation {
  std::vector<int64_t> lengths;
  int64_t tokens_per_pass = 1;
  /// Asked between passes, on all ranks at once. If it says so, the evaluation gives null.
  std::shared_ptr<EvaluationProgress> progress = std::make_shared<EvaluationProgress>();
};

/// Scores the same validation tokens once at each length; docs/text.md gives the protocol and the
/// fields. Collective, and the same bit for bit on any number of ranks.
Json evaluate_text(const LanguageModel& model, const TextDataset& data, const TokenSample& sample,
                   const TextEvaluation& evaluation, const Communicator& ranks);

}  // namespace phasor
