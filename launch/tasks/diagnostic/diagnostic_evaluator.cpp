#include "launch/tasks/diagnostic/diagnostic_evaluator.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <cmath>

#include "platform/core/arithmetic.h"

namespace phasor {
namespace {

/// The places in a set's totals. An unfit loss is NaN, or too large for the fixed-point sum.
enum MarkedTotal : uint8_t { LossUnits, UnfitLosses, WrongTargets, WrongSamples, MarkedTotals };

void add_marked_scores(const at::Tensor& totals, const at::Tensor& logits, const Batch& batch) {
  constexpr double kLargestFit = 0x1p12;
  const at::Tensor& targets = batch.tensors.at("targets");
  const at::Tensor losses = -logits.log_softmax(1).gather(1, targets.unsqueeze(1)).squeeze(1);
  const at::Tensor unfit = losses.lt(kLargestFit).logical_not();
  // The argmax of NaNs is a token too, and must not count as an answer.
  const at::Tensor wrong = logits.argmax(1).ne(targets).logical_or(unfit);
  const at::Tensor& tokens = batch.tensors.at("tokens");
  const at::Tensor wrong_by_token =
      at::zeros({tokens.numel()}, wrong.options()).scatter_(0, batch.tensors.at("rows"), wrong);
  totals[LossUnits] += (losses.masked_fill(unfit, 0) / kScoreUnit).round().to(at::kLong).sum();
  totals[UnfitLosses] += unfit.sum();
  totals[WrongTargets] += wrong.sum();
  totals[WrongSamples] += wrong_by_token.view_as(tokens).any(1).sum();
}

}  // namespace

at::Tensor hidden_of_marked(const LanguageModel& model, const Batch& batch, Pass& pass,
                            const Mode& mode) {
  return pick_rows(model.hidden(batch.tensors.at("tokens"), pass, mode), batch.tensors.at("rows"),
                   pass);
}

uint64_t marked_pass_bytes(const LanguageModel& model, const Hardware& hardware,
                           const DiagnosticSet& set, int64_t samples, int64_t kept_blocks) {
  // Evaluation holds the logits as they are computed, in fp32, and as log-probabilities.
  const uint64_t logits =
      samples * divide_up(set.targets, set.samples) * model.vocabulary() * 3 * sizeof(float);
  return logits + model.activation_bytes(samples, set.length, hardware, kept_blocks);
}

void check_same_symbols(const RunConfig& config, const DiagnosticDataset& data,
                        const StoredModel& stored) {
  const Json& state = stored.checkpoint.state;
  const DiagnosticProperties& own = data.properties();
  if (const std::string theirs = state.value(kTokenMeaning, "no diagnostic task");
      theirs != own.token_meaning) {
    config.config.refuse("data.path", fmt::format("holds {}, and {} was trained on {}",
                                                  own.token_meaning, stored.folder, theirs));
  }
  if (const auto vocabulary = state.at("vocabulary").get<int64_t>();
      vocabulary < own.vocabulary_size) {
    config.config.refuse("data.path", fmt::format("has a vocabulary of {}, and {} one of {}",
                                                  own.vocabulary_size, stored.folder, vocabulary));
  }
}

DiagnosticEvaluator::DiagnosticEvaluator(const RunConfig& config, const LanguageModel& model,
                                         std::shared_ptr<const DiagnosticDataset> data)
    : own_(config.of<DiagnosticSettings>()),
      model_(model),
      data_(std::move(data)),
      split_(evaluation_split(config, data_->splits())) {
  std::set<int64_t> lengths;
  for (const DiagnosticSet& set : data_->properties().sets.at("test")) lengths.insert(set.length);
  for (const int64_t length : own_.eval_lengths) {
    if (lengths.contains(length)) continue;
    config.config.refuse(
        "eval.lengths",
        fmt::format("has {}, and the test sets of {} have {} tokens; `prepare synthetic --test` "
                    "makes others",
                    length, config.task.data_path(), fmt::join(lengths, ", ")));
  }
}

std::vector<size_t> DiagnosticEvaluator::chosen_in(const std::string& split) const {
  const std::vector<DiagnosticSet>& sets = data_->properties().sets.at(split);
  std::vector<size_t> chosen{0};
  for (size_t index = 1; index < sets.size(); ++index) {
    if (own_.eval_lengths.empty() || std::ranges::count(own_.eval_lengths, sets[index].length) > 0)
      chosen.push_back(index);
  }
  return chosen;
}

int64_t DiagnosticEvaluator::samples_per_pass(const DiagnosticSet& set,
                                              const Evaluation& evaluation) const {
  return std::clamp<int64_t>(evaluation.micro_batch * own_.sequence_length / set.length, 1,
                             set.samples);
}

uint64_t DiagnosticEvaluator::peak_bytes(const Hardware& hardware,
                                         const Evaluation& evaluation) const {
  uint64_t most = 0;
  for (const size_t index : chosen_in(split_)) {
    const DiagnosticSet& set = data_->properties().sets.at(split_)[index];
    if (model_.encoding().refuses(Layout::text(set.length))) continue;
    most = std::max(most,
                    marked_pass_bytes(model_, hardware, set, samples_per_pass(set, evaluation), 0));
  }
  return most;
}

Json DiagnosticEvaluator::score(const std::string& split, size_t index,
                                const Evaluation& evaluation, const Communicator& ranks) const {
  const DiagnosticSet& set = data_->properties().sets.at(split)[index];
  if (const auto reason = model_.encoding().refuses(Layout::text(set.length)))
    return {{"not_applicable", *reason}};
  const at::Device device = model_.parameters().device();
  at::Tensor totals;
  ranks.together([&] { totals = at::zeros({MarkedTotals}, at::device(device).dtype(at::kLong)); });
  const EvalLoop loop{.samples = with_positions(data_->samples(split, index),
                                                own_.positions.for_evaluation(), RandomKey(0)),
                      .micro_batch = samples_per_pass(set, evaluation),
                      .device = device,
                      .label = fmt::format("{} of {} at length {}", set.name, split, set.length),
                      .progress = evaluation.progress};
  const auto add = [&](const Batch& batch) {
    const at::NoGradGuard no_grad;
    const Tokens tokens(batch.layout, device);
    Pass pass = model_.new_pass(tokens);
    add_marked_scores(totals, model_.logits(hidden_of_marked(model_, batch, pass)), batch);
  };
  if (!visit_batches(loop, {{totals}}, ranks, add)) return nullptr;
  const at::Tensor sums = sum_over_ranks(totals, ranks);
  const auto sum = [&](MarkedTotal total) { return sums[total].item<double>(); };
  const auto targets = static_cast<double>(set.targets);
  const auto samples = static_cast<double>(set.samples);
  return {{"loss", sum(UnfitLosses) > 0 ? NAN : sum(LossUnits) * kScoreUnit / targets},
          {"accuracy", (targets - sum(WrongTargets)) / targets},
          {"sample_accuracy", (samples - sum(WrongSamples)) / samples},
          {"targets", set.targets},
          {"samples", set.samples},
          {"setting", data_->properties().task + ":" + set.setting}};
}

Json DiagnosticEvaluator::evaluate(const Evaluation& evaluation, const Communicator& ranks) const {
  const std::string split = evaluation.split.value_or(split_);
  Json result{{"split", split}};
  for (const size_t index : chosen_in(split)) {
    const Json scores = score(split, index, evaluation, ranks);
    if (scores.is_null()) return nullptr;
    const DiagnosticSet& set = data_->properties().sets.at(split)[index];
    result["sets"][set.name]["lengths"][std::to_string(set.length)] = scores;
    if (index > 0 || scores.contains("not_applicable")) continue;
    for (const char* field : {"loss", "accuracy", "sample_accuracy", "targets"})
      result[field] = scores[field];
  }
  return result;
}

std::unique_ptr<Evaluator> DiagnosticSettings::open_evaluator(const RunConfig& config,
                                                              const StoredModel& stored,
                                                              const Model& declared) const {
  const auto data = std::make_shared<DiagnosticDataset>(config.required_data_path());
  check_same_symbols(config, *data, stored);
  return std::make_unique<DiagnosticEvaluator>(config, dynamic_cast<const LanguageModel&>(declared),
                                               data);
}

}  // namespace phasor
