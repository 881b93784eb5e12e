#include "launch/tasks/text/text_benchmarks.h"

#include <set>

namespace phasor {
namespace {

constexpr size_t kMostDepths = 101;

}  // namespace

TextBenchmarks::TextBenchmarks(const TextEvalOptions& options, const std::string& tokenizer,
                               const Config& config) {
  if (options.passkey_trials == 0 && !options.choices) return;
  if (tokenizer.empty()) {
    config.refuse(options.choices ? "eval.choices" : "eval.passkey_trials",
                  "needs a tokenizer, and the data was prepared without --tokenizer");
  }
  const auto made = make_tokenizer(tokenizer, "the run's tokenizer");
  if (options.choices) choices_.emplace(*made, *options.choices);
  if (options.passkey_trials == 0) return;
  if (options.passkey_depths.empty() || options.passkey_depths.size() > kMostDepths) {
    config.refuse("eval.passkey_depths", fmt::format("must have 1 to {} entries", kMostDepths));
  }
  passkey_.emplace(*made, options.passkey_trials, options.passkey_depths);
}

Json TextBenchmarks::added_to(Json result, const LanguageModel& model,
                              const TextEvaluation& evaluation, const Communicator& ranks) const {
  if (result.is_null()) return nullptr;
  if (passkey_) {
    for (const int64_t length : std::set(evaluation.lengths.begin(), evaluation.lengths.end())) {
      Json& score = result["passkey"][std::to_string(length)];
      score = passkey_->evaluate(model, length, evaluation, ranks);
      if (score.is_null()) return nullptr;
    }
  }
  if (choices_) {
    result["choices"] = choices_->evaluate(model, evaluation, ranks);
    if (result["choices"].is_null()) return nullptr;
  }
  return result;
}

}  // namespace phasor
