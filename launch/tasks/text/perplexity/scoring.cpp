#include "launch/tasks/text/perplexity/scoring.h"

#include <ATen/ATen.h>

#include <numbers>
#include <numeric>
#include <set>

#include "platform/attention/sequence_split.h"
#include "platform/device/transfer.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

constexpr double kLargestLoss = 0x1p12;

/// Keeps only the targets that count: `targets`, the `rows` of the flattened batch that predict
/// them, and their `indices` among the tokens of the texts. Each is int64 [targets].
class ScoredRows final : public SampleSource {
 public:
  ScoredRows(const TokenTexts& texts, const Tiling& tiling) : windows_(texts, tiling) {}

  int64_t size() const override { return windows_.size(); }

  Batch load(std::span<const SampleRef> samples) const override {
    Batch batch = windows_.load(samples);
    at::Tensor& targets = batch.tensors.at("targets");
    std::vector<int64_t> starts;
    for (const SampleRef& sample : samples) starts.push_back(windows_.start_of(sample.index) + 1);
    const at::Tensor indices = at::tensor(starts).unsqueeze(1) + at::arange(targets.size(1));
    const at::Tensor rows = targets.flatten().ne(kNoTarget).nonzero().flatten();
    targets = targets.take(rows);
    batch.tensors["rows"] = rows;
    batch.tensors["indices"] = indices.take(rows);
    return batch;
  }

 private:
  TokenWindows windows_;
};

/// fp32 [targets], for a batch of `ScoredRows`. No other row is projected to the vocabulary.
at::Tensor losses_of(const LanguageModel& model, const Batch& batch, const Tokens& tokens) {
  const at::NoGradGuard no_grad;
  Pass pass = model.new_pass(tokens);
  const at::Tensor hidden =
      pick_rows(model.hidden(batch.tensors.at("tokens"), pass), batch.tensors.at("rows"), pass);
  const at::Tensor& targets = batch.tensors.at("targets");
  if (!pass.split) return ops::linear_cross_entropy(hidden, model.output(), targets, 1).losses;
  const SequenceSplit& split = *pass.split;
  return split.join(
      ops::linear_cross_entropy(split.share(hidden), model.output(), split.share(targets), 1)
          .losses,
      targets.size(0));
}

/// How many tokens each target's last input has before it, within its window and masked document.
at::Tensor places_of(const Batch& batch, const Tokens& tokens) {
  const at::Tensor& rows = batch.tensors.at("rows");
  const at::Tensor places = rows.remainder(batch.layout.tokens());
  return tokens.spans().defined() ? places - tokens.spans().select(2, 0).take(rows) : places;
}

/// Integers, so that their order changes no bit: int64 [targets, kFields].
constexpr int64_t kFields = 5;
at::Tensor terms_of(const at::Tensor& losses, const at::Tensor& bytes) {
  const at::Tensor unfit = losses.lt(kLargestLoss).logical_not();
  const at::Tensor units = (losses.masked_fill(unfit, 0) / kScoreUnit).round().to(at::kLong);
  return at::stack({units, at::ones_like(units), units * bytes.gt(0), bytes, unfit.to(at::kLong)},
                   1);
}

std::vector<LossSums> sums_of(const at::Tensor& totals) {
  std::vector<LossSums> all;
  const auto rows = totals.accessor<double, 2>();
  for (int64_t row = 0; row < rows.size(0); ++row) {
    const double unit = rows[row][4] > 0 ? NAN : kScoreUnit;
    all.push_back({rows[row][0] * unit, rows[row][1], rows[row][2] * unit, rows[row][3]});
  }
  return all;
}

}  // namespace

LossSums& LossSums::operator+=(const LossSums& other) {
  return *this = {loss + other.loss, targets + other.targets, text_loss + other.text_loss,
                  bytes + other.bytes};
}

LossSums WindowSums::total() const {
  LossSums all;
  for (const LossSums& bin : bins) all += bin;
  return all;
}

Json loss_figures(const LossSums& sums) {
  const double loss = sums.loss / sums.targets;
  Json figures{
      {"loss", loss}, {"perplexity", std::exp(loss)}, {"tokens", std::llround(sums.targets)}};
  if (sums.bytes == 0) return figures;
  figures["bits_per_byte"] = sums.text_loss / (std::numbers::ln2 * sums.bytes);
  figures["bytes"] = std::llround(sums.bytes);
  return figures;
}

Json window_figures(const std::vector<WindowSums>& sets, std::vector<double> shares) {
  for (size_t set = 0; set < shares.size(); ++set) shares[set] /= sets[set].total().targets;
  shares.resize(sets.size(), 1);
  const auto figures_in = [&](size_t first, size_t end) {
    LossSums plain;
    LossSums weighted;
    for (size_t set = 0; set < sets.size(); ++set) {
      const double weight = shares[set] / shares[0];
      for (const LossSums& bin : std::span(sets[set].bins).subspan(first, end - first)) {
        plain += bin;
        weighted +=
            {weight * bin.loss, weight * bin.targets, weight * bin.text_loss, weight * bin.bytes};
      }
    }
    Json figures = loss_figures(weighted);
    figures["tokens"] = std::llround(plain.targets);
    if (plain.bytes > 0) figures["bytes"] = std::llround(plain.bytes);
    return figures;
  };
  const std::vector<int64_t>& edges = sets.at(0).edges;
  Json result = figures_in(0, edges.size() - 1);
  result["by_position"] = Json::array();
  for (size_t bin = 0; bin + 1 < edges.size(); ++bin) {
    Json figures = figures_in(bin, bin + 1);
    figures.update({{"first", edges[bin]}, {"last", edges[bin + 1] - 1}});
    if (figures["tokens"] > 0) result["by_position"].push_back(figures);
  }
  return result;
}

std::vector<int64_t> position_edges(int64_t length, int64_t training_length) {
  constexpr int64_t kFinest = 64;
  constexpr int64_t kFirstWidth = 8;  // Narrower bins are mostly noise.
  std::set<int64_t> edges{0, length};
  for (int64_t scaled = training_length; scaled / kFinest < length; scaled *= 2) {
    for (const int64_t edge : {scaled / kFinest, 3 * scaled / (2 * kFinest)}) {
      if (edge >= std::min(kFirstWidth, training_length)) edges.insert(std::min(edge, length));
    }
  }
  return {edges.begin(), edges.end()};
}

WindowScorer::WindowScorer(const LanguageModel& model, const Tokenizer* tokenizer) : model_(model) {
  std::vector<int64_t> bytes(model.vocabulary());
  for (int32_t id = 0; tokenizer != nullptr && id < model.vocabulary(); ++id)
    bytes[id] = std::ssize(text_of_token(*tokenizer, id));
  bytes_ = at::tensor(bytes);
}

std::optional<WindowSums> WindowScorer::score(const WindowPass& pass,
                                              const TextEvaluation& evaluation,
                                              const Communicator& ranks) const {
  const at::Device device = model_.parameters().device();
  const std::vector<int64_t> edges =
      position_edges(pass.tiling.length, model_.shape().layout.tokens());
  const int64_t bins = std::ssize(edges) - 1;
  at::Tensor totals;
  at::Tensor bytes;
  at::Tensor ends;
  TensorList subsets;
  ranks.together([&] {
    totals =
        at::zeros({bins + std::ssize(pass.subsets), kFields}, at::device(device).dtype(at::kLong));
    bytes = to_device(bytes_, device);
    ends = to_device(at::tensor(edges).slice(0, 1), device);
    for (const at::Tensor& subset : pass.subsets) subsets.push_back(to_device(subset, device));
  });
  std::shared_ptr<SampleSource> samples = std::make_shared<ScoredRows>(pass.texts, pass.tiling);
  if (pass.masks_at) samples = with_masked_documents(samples, *pass.masks_at);
  const EvalLoop loop{
      .samples = with_positions(samples, evaluation.positions, RandomKey(0)),
      .micro_batch = std::max<int64_t>(1, evaluation.tokens_per_pass / pass.tiling.length),
      .device = device,
      .label = pass.label,
      .progress = evaluation.progress};
  std::optional<Tokens> tokens;
  const bool is_whole = visit_batches(loop, {{totals}}, ranks, [&](const Batch& batch) {
    if (!tokens || tokens->layout() != batch.layout) tokens.emplace(batch.layout, device);
    const at::Tensor terms =
        terms_of(losses_of(model_, batch, *tokens), bytes.take(batch.tensors.at("targets")));
    totals.index_add_(
        0, at::bucketize(places_of(batch, *tokens), ends, /*out_int32=*/false, /*right=*/true),
        terms);
    for (int64_t i = 0; i < std::ssize(subsets); ++i)
      totals[bins + i] +=
          (terms * subsets[i].take(batch.tensors.at("indices")).unsqueeze(1)).sum(0);
  });
  if (!is_whole) return std::nullopt;
  const at::Tensor all = sum_over_ranks(totals, ranks);
  return WindowSums{sums_of(all.slice(0, 0, bins)), edges, sums_of(all.slice(0, bins))};
}

at::Tensor token_losses(const LanguageModel& model, const TokenTexts& text, const Tiling& tiling,
                        int64_t tokens_per_pass) {
  const at::Device device = model.parameters().device();
  const ScoredRows windows(text, tiling);
  const Tokens tokens(Layout::text(tiling.length), device);
  const at::Tensor all = at::full({text.targets + 1}, NAN, at::device(device).dtype(at::kFloat));
  std::vector<SampleRef> samples;
  for (int64_t index = 0; index < windows.size(); ++index) {
    samples.push_back({index});
    if ((std::ssize(samples) + 1) * tiling.length <= tokens_per_pass && index + 1 < windows.size())
      continue;
    Batch batch = windows.load(std::exchange(samples, {}));
    for (auto& [name, tensor] : batch.tensors) tensor = to_device(tensor, device);
    all.index_copy_(0, batch.tensors.at("indices"), losses_of(model, batch, tokens));
  }
  return all.cpu();
}

std::string text_of_token(const Tokenizer& tokenizer, int32_t id) {
  return id == tokenizer.end_of_text() || tokenizer.ends_text(id) ? "" : tokenizer.decode({&id, 1});
}

uint64_t text_pass_bytes(const LanguageModel& model, const Hardware& hardware, int64_t samples,
                         int64_t length, int64_t kept_blocks) {
  const uint64_t per_channel = samples * length * at::elementSize(hardware.precision);
  const uint64_t logits = per_channel * model.vocabulary() / hardware.context_ranks;
  const bool picks_all = hardware.context_ranks > 1 && kept_blocks == 0;
  return std::max(model.activation_bytes(samples, length, hardware, kept_blocks),
                  picks_all ? 3 * per_channel * model.shape().width : 0) +
         std::min<uint64_t>(logits, ops::default_chunk_bytes(hardware.device));
}

}  // namespace phasor
