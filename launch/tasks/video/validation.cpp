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

/// The sum of a batch's losses, and whether each target is the likeliest token.
std::pair<double, at::Tensor> judge_targets(const VideoModel& model, const Batch& batch) {
  const Tokens tokens(batch.layout, batch.positions.device());
  Pass pass = model.language().new_pass(tokens);
  const int64_t rows = std::max<int64_t>(1, kLogitsAtOnce / model.language().vocabulary());
  const TensorList hidden = hidden_of_targets(model, batch, pass).split(rows);
  const TensorList targets = batch.tensors.at("targets").split(rows);
  TensorList losses;
  TensorList hits;
  for (size_t part = 0; part < hidden.size(); ++part) {
    const at::Tensor logits = model.language().logits(hidden[part]);
    losses.push_back(-logits.log_softmax(1).gather(1, targets[part].unsqueeze(1)));
    hits.push_back(logits.argmax(1).eq(targets[part]));
  }
  return {at::cat(losses).sum(at::kDouble).item<double>(), at::cat(hits).cpu()};
}

/// Adds each question's kind, and whether its answer is right.
void add_answers(const Batch& batch, const at::Tensor& hits, const ConversationSamples& samples,
                 Json& answers) {
  const at::Tensor owners = batch.tensors.at("owners").cpu();
  const at::Tensor positions = batch.positions.cpu();
  std::map<int64_t, bool> is_right;
  for (int64_t target = 0; target < hits.numel(); ++target)
    is_right.emplace(owners.data_ptr<int64_t>()[target], true).first->second &=
        hits.data_ptr<bool>()[target];
  for (const auto& [owner, right] : is_right)
    answers.push_back(Json::array({samples.kind(positions.data_ptr<int64_t>()[owner]), right}));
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
  const bool is_whole = visit_batches(loop, {{sums}, {&answers}}, ranks, [&](const Batch& batch) {
    if (batch.counts.at("targets") == 0) return;
    const auto [loss, hits] = judge_targets(model, batch);
    const bool fits = loss < 1e9;
    totals[0] += fits ? std::llround(loss / kScoreUnit) : 0;
    totals[1] += hits.numel();
    totals[2] += fits ? 0 : 1;
    add_answers(batch, hits, samples, answers);
  });
  if (!is_whole) return nullptr;
  ranks.all_reduce(totals);
  std::map<std::string, std::array<int64_t, 2>> counts;
  std::array<int64_t, 2> all{};
  for (const Json& answer : gather_lists(answers, ranks)) {
    for (auto* sum : {&counts[answer[0]], &all})
      *sum = {(*sum)[0] + (answer[1] == true ? 1 : 0), (*sum)[1] + 1};
  }
  Json result = accuracy_of(all);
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
