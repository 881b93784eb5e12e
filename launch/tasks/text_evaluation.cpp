#include "launch/tasks/text_evaluation.h"

#include <ATen/ATen.h>

#include "datasets/loader/loader.h"
#include "launch/tasks/text_task.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"

namespace phasor {
namespace {

constexpr int64_t kPositionBins = 16;

/// Takes float64 [2, positions]: the sum of the losses at each position, and their number.
Json score_of(const at::Tensor& totals) {
  const auto count = totals[1].sum().item<double>();
  const double loss = totals[0].sum().item<double>() / count;
  return {{"loss", loss}, {"perplexity", std::exp(loss)}, {"tokens", std::llround(count)}};
}

Json summarise(const at::Tensor& totals) {
  const int64_t length = totals.size(1);
  const int64_t width = (length + kPositionBins - 1) / kPositionBins;
  Json result = score_of(totals);
  result["by_position"] = Json::array();
  for (int64_t first = 0; first < length && totals[1][first].item<double>() > 0; first += width) {
    Json bin = score_of(totals.slice(1, first, first + width));
    bin["first"] = first;
    bin["last"] = std::min(first + width, length) - 1;
    result["by_position"].push_back(bin);
  }
  return result;
}

Json evaluate_length(const Gpt2& model, const TextDataset& data, int64_t length,
                     const TextEvaluation& evaluation, const Communicator& ranks) {
  if (const auto reason = model.encoding().refuses(Layout::text(length))) {
    return {{"not_applicable", *reason}};
  }
  const at::Device device = model.parameters().master().device();
  const int64_t micro_batch = std::max<int64_t>(1, evaluation.tokens_per_pass / length);
  const int64_t round = micro_batch * ranks.size();
  at::Tensor totals = at::zeros({2, length}, at::device(device).dtype(at::kDouble));
  ranks.together([&] {
    const auto windows = data.evaluation_windows(length, evaluation.max_tokens);
    Loader loader(windows, {.shuffle = false,
                            .global_batch = round,
                            .micro_batch = micro_batch,
                            .rank = ranks.rank(),
                            .ranks = ranks.size(),
                            .end_position = windows->size(),
                            .device = device});
    TextTask task(model, 0, 0);
    Stopwatch quiet;
    for (int64_t done = 0; done < windows->size(); done += round) {
      for (const Batch& batch : loader.next()) {
        totals[0] += task.token_losses(batch).sum(0, false, at::kDouble);
        totals[1] += batch.tensors.at("targets").ne(kNoTarget).sum(0);
      }
      if (quiet.seconds() < (log::is_terminal() ? 1 : 30)) continue;
      log::progress(
          fmt::format("evaluating at length {}: {}%", length, 100 * done / windows->size()));
      quiet.restart();
    }
  });
  totals = totals.cpu();
  ranks.sum(std::span(totals.data_ptr<double>(), static_cast<size_t>(totals.numel())));
  return summarise(totals);
}

std::string table_row(const std::string& length, const std::string& positions, const Json& score) {
  const auto number = [&](const char* field) {
    return score.at(field).is_number() ? score.at(field).get<double>() : NAN;
  };
  return fmt::format("{:>7} {:>13} {:>11} {:>8.4f} {:>11.2f}\n", length, positions,
                     score.at("tokens").get<int64_t>(), number("loss"), number("perplexity"));
}

}  // namespace

Json evaluate_text(const Gpt2& model, const TextDataset& data, const TextEvaluation& evaluation,
                   const Communicator& ranks) {
  Json lengths = Json::object();
  for (const int64_t length : evaluation.lengths) {
    Json& result = lengths[std::to_string(length)];
    if (result.is_null()) result = evaluate_length(model, data, length, evaluation, ranks);
  }
  Json result{{"lengths", lengths}};
  if (const auto own = lengths.find(std::to_string(model.shape().layout.tokens()));
      own != lengths.end()) {
    result["loss"] = own->at("loss");
    result["perplexity"] = own->at("perplexity");
  }
  return result;
}

std::string evaluation_table(const Json& result, bool by_position) {
  std::map<int64_t, Json> in_order;
  for (const auto& [length, score] : result.at("lengths").items()) {
    in_order[std::stoll(length)] = score;
  }
  std::string table = fmt::format("{:>7} {:>13} {:>11} {:>8} {:>11}\n", "length", "positions",
                                  "tokens", "loss", "perplexity");
  for (const auto& [length, score] : in_order) {
    if (score.contains("not_applicable")) {
      table += fmt::format("{:>7}   not applicable: {}\n", length,
                           score["not_applicable"].get<std::string>());
      continue;
    }
    table += table_row(std::to_string(length), "all", score);
    for (const Json& bin : by_position ? score.at("by_position") : Json::array()) {
      table += table_row("", bin.at("first").dump() + "-" + bin.at("last").dump(), bin);
    }
  }
  return table;
}

}  // namespace phasor
