#include <ATen/ATen.h>

#include "launch/tasks/video/video_evaluator.h"
#include "models/video/prefill.h"
#include "platform/parameters/backward.h"

namespace phasor {
namespace {

constexpr int64_t kLogitsAtOnce = int64_t{1} << 25;

Media media_of(const Batch& batch) {
  const auto& tensors = batch.tensors;
  if (tensors.contains("features")) return {Media::Form::Features, tensors.at("features")};
  return tensors.contains("pixels") ? Media{Media::Form::Pixels, tensors.at("pixels")} : Media();
}

using RivalTokens = std::map<int64_t, std::vector<std::vector<int64_t>>>;

/// The record that each target of a batch belongs to.
std::vector<int64_t> records_of_targets(const Batch& batch) {
  const at::Tensor records = batch.positions.index_select(0, batch.tensors.at("owners")).cpu();
  return {records.data_ptr<int64_t>(), records.data_ptr<int64_t>() + records.numel()};
}

/// int64 [targets, any]: each target's rivals, and then the target itself, which so loses a tie.
at::Tensor valid_tokens(const Batch& batch, const std::vector<int64_t>& records,
                        const RivalTokens& rivals) {
  std::vector<std::span<const int64_t>> rows(records.size());
  for (size_t target = 0, place = 0; target < records.size(); ++target) {
    place = target > 0 && records[target] == records[target - 1] ? place + 1 : 0;
    if (rivals.contains(records[target])) rows[target] = rivals.at(records[target]).at(place);
  }
  const int64_t width = 1 + std::ssize(std::ranges::max(rows, {}, std::ranges::size));
  const at::Tensor tokens = batch.tensors.at("targets").cpu().unsqueeze(1).repeat({1, width});
  for (int64_t target = 0; target < std::ssize(rows); ++target)
    std::ranges::copy(rows[target], tokens.data_ptr<int64_t>() + (target * width));
  return tokens.to(batch.positions.device());
}

/// The sum of a batch's losses, and bool [targets, 2]: whether each target is the likeliest of all
/// tokens, and of the `valid` ones.
std::pair<double, at::Tensor> judge_targets(const VideoModel& model, const Batch& batch,
                                            const at::Tensor& valid) {
  const Tokens tokens(batch.layout, batch.positions.device());
  Pass pass = model.language().new_pass(tokens);
  const int64_t rows = std::max<int64_t>(1, kLogitsAtOnce / model.language().vocabulary());
  const TensorList hidden = hidden_of_targets(model, batch, pass).split(rows);
  const TensorList targets = batch.tensors.at("targets").unsqueeze(1).split(rows);
  const TensorList choices = valid.split(rows);
  TensorList losses;
  TensorList hits;
  for (size_t part = 0; part < hidden.size(); ++part) {
    const at::Tensor logits = model.language().logits(hidden[part]);
    losses.push_back(-logits.log_softmax(1).gather(1, targets[part]));
    const at::Tensor chosen =
        choices[part].gather(1, logits.gather(1, choices[part]).argmax(1, true));
    hits.push_back(at::cat({logits.argmax(1, true), chosen}, 1).eq(targets[part]));
  }
  return {at::cat(losses).sum(at::kDouble).item<double>(), at::cat(hits).cpu()};
}

/// Adds each question's kind, whether its answer is right, and if it has valid answers, whether it
/// is right among those.
void add_answers(const std::vector<int64_t>& records, const at::Tensor& hits,
                 const ConversationSamples& samples, const RivalTokens& rivals, Json& answers) {
  std::map<int64_t, std::array<bool, 2>> is_right;
  for (size_t target = 0; target < records.size(); ++target) {
    std::array<bool, 2>& own =
        is_right.emplace(records[target], std::array{true, true}).first->second;
    for (size_t way = 0; way < 2; ++way) own.at(way) &= hits.data_ptr<bool>()[(2 * target) + way];
  }
  for (const auto& [record, right] : is_right) {
    answers.push_back(Json::array({samples.kind(record), right[0]}));
    if (rivals.contains(record)) answers.back().push_back(right[1]);
  }
}

/// Takes the numbers of right answers and of questions.
Json accuracy_of(const std::array<int64_t, 2>& count) {
  return {{"accuracy", 100 * static_cast<double>(count[0]) / static_cast<double>(count[1])},
          {"questions", count[1]}};
}

/// fp64 [video tokens], adding up to 1; undefined unless the batch is text around one video.
at::Tensor attention_to_video(const VideoModel& model, const Batch& batch) {
  if (batch.counts.at("targets") == 0) return {};
  const std::span segments(batch.layout.samples[0]);
  const auto is_text = [](const Segment& segment) { return segment.kind == TokenKind::Text; };
  const int64_t before = is_text(segments[0]) ? segments[0].tokens() : 0;
  const size_t place = before > 0 ? 1 : 0;
  if (segments.size() != place + 2 || segments[place].kind != TokenKind::Video ||
      !is_text(segments.back()))
    return {};
  const at::Tensor ids = batch.tensors.at("ids").cpu();
  const std::span all(ids.data_ptr<int64_t>(), ids.numel());
  CachedBatch reading(model.language());
  prefill(reading, model, segments.first(place + 1), {all.begin(), all.begin() + before},
          model.tokens_of(media_of(batch)));
  TensorList by_layer;
  prefill(
      reading, model, segments.last(1), {all.begin() + before, all.end()}, {},
      [&](int64_t, const Tokens&, const QueryKey&, const at::Tensor& weights) {
        by_layer.push_back(
            weights.narrow(3, before, segments[place].tokens()).sum({0, 1, 2}, false, at::kDouble));
      });
  const at::Tensor sums = at::stack(by_layer).sum(0).cpu();
  return (sums / sums.sum()).nan_to_num();
}

std::vector<double> list_of(const at::Tensor& values) {
  const at::Tensor dense = values.contiguous();
  return {dense.data_ptr<double>(), dense.data_ptr<double>() + dense.numel()};
}

}  // namespace

Json score_records(const VideoModel& model, const ConversationSamples& samples,
                   const EvalLoop& loop, const Communicator& ranks) {
  const at::NoGradGuard no_grad;
  const at::Tensor sums = at::zeros({3}, at::kLong);
  // Losses in units, targets, and batches whose loss is no number.
  const std::span totals(sums.data_ptr<int64_t>(), 3);
  Json answers = Json::array();
  RivalTokens rivals;
  ranks.together([&] { rivals = samples.rival_tokens(); });
  const bool is_whole = visit_batches(loop, {{sums}, {&answers}}, ranks, [&](const Batch& batch) {
    if (batch.counts.at("targets") == 0) return;
    const std::vector<int64_t> records = records_of_targets(batch);
    const auto [loss, hits] = judge_targets(model, batch, valid_tokens(batch, records, rivals));
    const bool fits = loss < 1e9;
    totals[0] += fits ? std::llround(loss / kScoreUnit) : 0;
    totals[1] += hits.size(0);
    totals[2] += fits ? 0 : 1;
    add_answers(records, hits, samples, rivals, answers);
  });
  if (!is_whole) return nullptr;
  ranks.all_reduce(totals);
  std::map<std::string, std::array<int64_t, 2>> counts;
  std::array<int64_t, 2> all{};
  std::array<int64_t, 2> among_valid{};
  const auto add = [](std::array<int64_t, 2>& sum, const Json& is_right) {
    sum = {sum[0] + (is_right == true ? 1 : 0), sum[1] + 1};
  };
  for (const Json& answer : gather_lists(answers, ranks)) {
    add(counts[answer[0]], answer[1]);
    add(all, answer[1]);
    if (answer.size() > 2) add(among_valid, answer[2]);
  }
  Json result = accuracy_of(all);
  if (among_valid[1] > 0) {
    result["valid_accuracy"] = accuracy_of(among_valid)["accuracy"];
    result["valid_questions"] = among_valid[1];
  }
  result["loss"] =
      totals[2] > 0 ? NAN
                    : static_cast<double>(totals[0]) * kScoreUnit / static_cast<double>(totals[1]);
  result["tokens"] = totals[1];
  for (const auto& [kind, count] : counts) {
    if (!kind.empty()) result["kinds"][kind] = accuracy_of(count);
  }
  return result;
}

Json measure_attention(const VideoModel& model, int64_t frames, EvalLoop loop,
                       const Communicator& ranks) {
  const at::NoGradGuard no_grad;
  constexpr double kUnit = 0x1p-40;
  const auto [rows, columns] = model.cells();
  const at::Tensor totals =
      at::zeros({(frames * rows * columns) + 1}, at::kLong);  // The last counts samples.
  loop.micro_batch = 1;
  const bool is_whole = visit_batches(loop, {{totals}}, ranks, [&](const Batch& batch) {
    const at::Tensor shares = attention_to_video(model, batch);
    if (shares.defined())
      totals.add_(at::constant_pad_nd((shares / kUnit).round().to(at::kLong), {0, 1}, 1));
  });
  if (!is_whole) return nullptr;
  const at::Tensor sums = sum_over_ranks(totals, ranks);
  const auto samples = sums[-1].item<int64_t>();
  if (samples == 0) return Json::object();
  const at::Tensor shares = sums.slice(0, 0, -1).view({frames, rows, columns}) * kUnit / samples;
  Json by_row = Json::array();
  for (const at::Tensor& row : shares.sum(0).unbind()) by_row.push_back(list_of(row));
  return {{"cells", {rows, columns}},
          {"frames", list_of(shares.sum({1, 2}))},
          {"share", by_row},
          {"samples", samples}};
}

at::Tensor hidden_of_targets(const VideoModel& model, const Batch& batch, Pass& pass,
                             const Mode& mode) {
  const auto& tensors = batch.tensors;
  return pick_rows(
      model.hidden(batch.layout.samples[0], tensors.at("ids"), media_of(batch), pass, mode),
      tensors.at("predicting"), pass);
}

}  // namespace phasor
