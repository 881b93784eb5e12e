#include "launch/tasks/text/text_evaluation.h"

#include <ATen/ATen.h>

#include "launch/tasks/text/text_objective.h"
#include "launch/trainer/task/evaluation.h"
#include "platform/core/arithmetic.h"

namespace phasor {
namespace {

constexpr int64_t kPositionBins = 16;

constexpr double kLargestLoss = 0x1p12;

/// Takes float64 [3, positions]: the sum of the losses at each position, their number, and the
/// number of those that are too large or NaN.
Json score_of(const at::Tensor& totals) {
  const auto count = totals[1].sum().item<double>();
  const double loss =
      totals[2].any().item<bool>() ? NAN : totals[0].sum().item<double>() * kScoreUnit / count;
  return {{"loss", loss}, {"perplexity", std::exp(loss)}, {"tokens", std::llround(count)}};
}

Json summarise(const at::Tensor& totals) {
  const auto reached = totals[1].count_nonzero().item<int64_t>();
  const int64_t width = divide_up(totals.size(1), kPositionBins);
  Json result = score_of(totals);
  result["by_position"] = Json::array();
  for (int64_t first = 0; first < reached; first += width) {
    Json bin = score_of(totals.slice(1, first, first + width));
    bin["first"] = first;
    bin["last"] = std::min(first + width, reached) - 1;
    result["by_position"].push_back(bin);
  }
  return result;
}

void add_losses(const at::Tensor& totals, const at::Tensor& losses, const at::Tensor& targets) {
  const at::Tensor unfit = losses.lt(kLargestLoss).logical_not();
  totals[0] += (losses.masked_fill(unfit, 0) / kScoreUnit).round().to(at::kLong).sum(0);
  totals[1] += targets.ne(kNoTarget).sum(0);
  totals[2] += unfit.sum(0);
}

/// Null if paused.
Json evaluate_length(const LanguageModel& model, const TextDataset& data, const TokenSample& sample,
                     int64_t length, const TextEvaluation& evaluation, const Communicator& ranks) {
  if (const auto reason = model.encoding().refuses(Layout::text(length))) {
    return {{"not_applicable", *reason}};
  }
  const int64_t targets = sample.targets();
  if (length > targets && length != model.shape().layout.tokens()) {
    return {{"not_applicable", fmt::format("only {} tokens are scored", targets)}};
  }
  const at::Device device = model.parameters().device();
  const int64_t micro_batch = std::max<int64_t>(1, evaluation.tokens_per_pass / length);
  TextObjective task(model, 0, 0);
  at::Tensor totals;
  ranks.together([&] { totals = at::zeros({3, length}, at::device(device).dtype(at::kLong)); });
  const EvalLoop loop{.samples = data.evaluation_windows(sample, length),
                      .micro_batch = micro_batch,
                      .device = device,
                      .label = fmt::format("at length {}", length),
                      .progress = evaluation.progress};
  const auto add = [&](const Batch& batch) {
    add_losses(totals, task.token_losses(batch), batch.tensors.at("targets"));
  };
  return visit_batches(loop, {{totals}}, ranks, add) ? summarise(sum_over_ranks(totals, ranks))
                                                     : Json();
}

}  // namespace

Json evaluate_text(const LanguageModel& model, const TextDataset& data, const TokenSample& sample,
                   const TextEvaluation& evaluation, const Communicator& ranks) {
  Json lengths = Json::object();
  for (const int64_t length : evaluation.lengths) {
    Json& result = lengths[std::to_string(length)];
    if (result.is_null()) result = evaluate_length(model, data, sample, length, evaluation, ranks);
    if (result.is_null()) return nullptr;
  }
  Json result{{"lengths", lengths}, {"split", sample.split()}};
  if (const auto own = lengths.find(std::to_string(model.shape().layout.tokens()));
      own != lengths.end()) {
    for (const char* field : {"loss", "perplexity", "tokens"}) result[field] = own->at(field);
  }
  return result;
}

}  // namespace phasor
