#include "launch/tasks/text/benchmarks/continuations.h"

#include <ATen/ATen.h>

#include <set>

namespace phasor {
namespace {

/// What fills a row up repeats its last position, since
/// dynamic scaling reads the highest.
Layout layout_of(const std::vector<Continuation>& texts, int64_t length,
                 const PositionOptions& positions) {
  Layout layout = Layout::text(length);
  const auto is_full = [&](const Continuation& text) { return std::ssize(text.tokens) > length; };
  if (!positions.are_drawn() && std::ranges::all_of(texts, is_full)) return layout;
  layout.samples.resize(texts.size(), {Segment::text(length)});
  for (const Continuation& text : texts) {
    const int64_t inputs = std::ssize(text.tokens) - 1;
    std::vector<int64_t> own =
        positions.draw(std::max(inputs, text.drawn), RandomKey(0).with(text.subject));
    own.resize(inputs);
    own.resize(length, own.back());
    std::ranges::copy(own, std::back_inserter(layout.positions));
  }
  return layout;
}

/// As from `score_targets`.
at::Tensor score_batch(const LanguageModel& model, const std::vector<Continuation>& texts,
                       const PositionOptions& positions) {
  int64_t length = 0;
  for (const Continuation& text : texts) length = std::max(length, std::ssize(text.tokens) - 1);
  // In a causal model, what fills a row up changes nothing before it.
  std::vector<int64_t> ids(texts.size() * length);
  std::vector<int64_t> places;
  std::vector<int64_t> targets;
  std::vector<int64_t> owners;
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    const std::vector<int32_t>& tokens = texts[row].tokens;
    std::copy(tokens.begin(), tokens.end() - 1, ids.begin() + (row * length));
    for (int64_t at = std::ssize(tokens) - texts[row].scored; at < std::ssize(tokens); ++at) {
      places.push_back((row * length) + at - 1);
      targets.push_back(tokens[at]);
      owners.push_back(row);
    }
  }

  const at::NoGradGuard no_grad;
  const at::Device device = model.parameters().device();
  const Tokens tokens(layout_of(texts, length, positions), device);
  Pass pass = model.new_pass(tokens);
  const at::Tensor hidden = model.hidden(at::tensor(ids).view({-1, length}).to(device), pass);
  return score_targets(model, pick_rows(hidden, at::tensor(places).to(device), pass), targets,
                       owners, std::ssize(texts));
}

}  // namespace

at::Tensor score_targets(const LanguageModel& model, const at::Tensor& hidden,
                         const std::vector<int64_t>& targets, const std::vector<int64_t>& texts,
                         int64_t count) {
  const at::NoGradGuard no_grad;
  const at::Tensor all = at::tensor(targets).to(hidden.device());
  std::vector<at::Tensor> parts;
  for (int64_t first = 0; first < all.numel(); first += kScoredAtOnce) {
    const at::Tensor logits = model.logits(hidden.slice(0, first, first + kScoredAtOnce));
    const at::Tensor wanted = all.slice(0, first, first + kScoredAtOnce);
    const at::Tensor losses = -logits.log_softmax(1).gather(1, wanted.unsqueeze(1)).squeeze(1);
    const at::Tensor missed = logits.argmax(1).ne(wanted).logical_or(losses.isnan());
    parts.push_back(at::stack({losses, missed.to(at::kFloat)}, 1));
  }
  return at::zeros({count, 2}, at::kDouble)
      .index_add_(0, at::tensor(texts), at::cat(parts).to(at::kCPU, at::kDouble));
}

at::Tensor score_in_batches(const ScoredItems& items, EvaluationProgress& progress,
                            const Communicator& ranks,
                            const std::function<at::Tensor(int64_t first, int64_t count)>& score) {
  at::Tensor totals = at::zeros({items.count, items.columns}, at::kDouble);
  const Lockstep& lockstep = progress.lockstep();
  const EvalSteps steps{items.count, items.batch * lockstep.data_ranks(ranks), items.label,
                        progress};
  const bool is_whole = for_each_eval_step(steps, Tally{{totals}}, ranks, [&](int64_t done) {
    const int64_t first = done + (lockstep.data_rank(ranks) * items.batch);
    const int64_t count = std::min(items.batch, items.count - first);
    if (count > 0) totals.narrow(0, first, count).copy_(score(first, count));
  });
  if (!is_whole) return {};
  ranks.all_reduce(std::span(totals.data_ptr<double>(), static_cast<size_t>(totals.numel())));
  return totals;
}

Json at_each_length(const LanguageModel& model, const TextEvaluation& evaluation,
                    const std::function<Json(int64_t length)>& evaluate) {
  Json scores = Json::object();
  for (const int64_t length : std::set(evaluation.lengths.begin(), evaluation.lengths.end())) {
    const auto reason = model.encoding().refuses(Layout::text(length));
    Json& score = scores[std::to_string(length)];
    score = reason ? Json{{"not_applicable", *reason}} : evaluate(length);
    if (score.is_null()) return nullptr;
  }
  return scores;
}

std::optional<std::vector<ContinuationScore>> score_continuations(
    const LanguageModel& model, const std::string& label, int64_t count, int64_t longest,
    const std::function<Continuation(int64_t)>& make, const TextEvaluation& evaluation,
    const Communicator& ranks) {
  const ScoredItems items{label, count, std::max<int64_t>(1, evaluation.tokens_per_pass / longest),
                          2};
  const at::Tensor totals =
      score_in_batches(items, *evaluation.progress, ranks, [&](int64_t first, int64_t own) {
        std::vector<Continuation> texts(own);
        for (int64_t row = 0; row < own; ++row) texts[row] = make(first + row);
        return score_batch(model, texts, evaluation.positions);
      });
  if (!totals.defined()) return std::nullopt;
  const auto values = totals.accessor<double, 2>();
  std::vector<ContinuationScore> scores(count);
  for (int64_t index = 0; index < count; ++index)
    scores[index] = {values[index][0], values[index][1] == 0};
  return scores;
}

}  // namespace phasor
