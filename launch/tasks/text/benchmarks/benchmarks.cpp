#include "launch/tasks/text/benchmarks/benchmarks.h"

#include <fmt/ranges.h>

#include <set>

#include "datasets/text/tokenizers/start_tokens.h"
#include "launch/tasks/text/benchmarks/passkey.h"
#include "launch/tasks/text/benchmarks/question_file.h"
#include "launch/tasks/text/benchmarks/ruler.h"
#include "platform/core/checksum.h"

namespace phasor {
namespace {

constexpr size_t kMostDepths = 101;
// About the most that an answer has.
constexpr int64_t kPasskeyTokens = 8;
constexpr int64_t kRulerAnswerTokens = 64;

/// The key of a benchmark that is asked for; null if there is none.
const char* benchmark_key(const TextBenchmarkOptions& options) {
  if (options.choices) return "eval.choices";
  if (!options.questions.empty()) return "eval.questions";
  if (options.ruler.trials > 0) return "eval.ruler_trials";
  return options.passkey_trials > 0 ? "eval.passkey_trials" : nullptr;
}

/// Files of one task are told apart by their content, so that no name depends on their order.
std::map<std::string, std::shared_ptr<const QuestionFile>> open_question_files(
    const std::vector<fs::path>& paths, const Tokenizer& tokenizer,
    const std::vector<int32_t>& start, const Config& config) {
  std::vector<std::shared_ptr<const QuestionFile>> files;
  std::map<std::string, fs::path> by_content;
  for (const fs::path& path : paths) {
    files.push_back(
        std::make_shared<QuestionFile>(path, QuestionProtocol::Harness, tokenizer, start));
    const auto [earlier, is_new] = by_content.emplace(files.back()->fingerprint(), path);
    if (!is_new)
      config.refuse("eval.questions",
                    fmt::format("has the same questions in {} and {}", earlier->second, path));
  }
  std::map<std::string, std::shared_ptr<const QuestionFile>> named;
  for (const auto& file : files) {
    const bool is_shared = std::ranges::count(files, file->name(), &QuestionFile::name) > 1;
    named[is_shared ? fmt::format("{}_{:.8}", file->name(), file->fingerprint()) : file->name()] =
        file;
  }
  return named;
}

}  // namespace

TextBenchmarks::TextBenchmarks(const TextBenchmarkOptions& options, const Config& config,
                               const LanguageModel& model, const std::string& tokenizer,
                               std::optional<int32_t> start_token)
    : options_(options), model_(model) {
  const char* key = benchmark_key(options);
  if (key == nullptr) return;
  if (tokenizer.empty())
    config.refuse(key, "needs a tokenizer, and the data was prepared without --tokenizer");
  const std::shared_ptr<const Tokenizer> made = make_tokenizer(tokenizer, "the run's tokenizer");
  if (options.passkey_trials > 0) {
    if (options.passkey_depths.empty() || options.passkey_depths.size() > kMostDepths)
      config.refuse("eval.passkey_depths", fmt::format("must have 1 to {} entries", kMostDepths));
    passkey_ = std::make_shared<PasskeyTest>(*made, options.passkey_trials, options.passkey_depths);
  }
  if (options.choices)
    choices_ = std::make_shared<QuestionFile>(*options.choices, QuestionProtocol::LlmC, *made);
  if (!options.questions.empty()) {
    questions_ = open_question_files(options.questions, *made,
                                     start_tokens(tokenizer, made->vocabulary_size()), config);
  }
  if (options.ruler.trials == 0) return;
  if (options.ruler.tasks.empty()) config.refuse("eval.ruler_tasks", "must name a task");
  ruler_ = std::make_shared<RulerTest>(options.ruler, made,
                                       std::vector{start_token.value_or(made->end_of_text())});
}

std::string TextBenchmarks::questions_fingerprint() const {
  std::set<std::string> each;
  for (const auto& [name, file] : questions_) each.insert(file->fingerprint());
  return each.empty() ? "" : checksum_of(fmt::format("{}", fmt::join(each, "")));
}

Json TextBenchmarks::checksums() const {
  const std::string files = questions_.empty() ? "" : "+" + questions_fingerprint();
  return {{"choices", (choices_ ? choices_->fingerprint() : "") + files}};
}

uint64_t TextBenchmarks::peak_bytes(const Hardware& hardware,
                                    const TextEvaluation& evaluation) const {
  const auto pass = [&](int64_t rows, int64_t length) {
    return model_.activation_bytes(rows, length, hardware, 0);
  };
  const auto rows_of = [&](int64_t texts, int64_t length) {
    return std::clamp<int64_t>(evaluation.tokens_per_pass / length, 1, texts);
  };
  uint64_t most = 0;
  // The scored rows have logits and their log-softmax, in fp32.
  const auto hold = [&](uint64_t bytes, int64_t scored) {
    most = std::max<uint64_t>(
        most, bytes + (2 * std::min(scored, kScoredAtOnce) * model_.vocabulary() * sizeof(float)));
  };
  const auto hold_file = [&](const QuestionFile& file) {
    const int64_t length = file.longest(model_);
    const int64_t rows = rows_of(file.endings(), length);
    hold(pass(rows, length), rows * length);
  };
  if (choices_) hold_file(*choices_);
  for (const auto& [name, file] : questions_) hold_file(*file);
  for (const int64_t length : evaluation.lengths) {
    if (model_.encoding().refuses(Layout::text(length))) continue;
    if (passkey_) {
      const int64_t rows =
          rows_of(options_.passkey_trials * std::ssize(options_.passkey_depths), length);
      hold(pass(rows, length), rows * kPasskeyTokens);
    }
    if (!ruler_) continue;
    // The prefill holds a pass and the KV cache, and scoring the answer a second cache.
    const int64_t rows = ruler_->batch(length, evaluation);
    const uint64_t decoding = rows * model_.decoding_bytes(length, hardware);
    hold(std::max(decoding, pass(rows, length) + (decoding / 2)), rows * kRulerAnswerTokens);
  }
  return most;
}

Json TextBenchmarks::score_questions(const TextEvaluation& evaluation,
                                     const Communicator& ranks) const {
  Json result{{"fingerprint", questions_fingerprint()}};
  double acc = 0;
  double acc_norm = 0;
  for (const auto& [name, file] : questions_) {
    Json& own = result["files"][name];
    own = file->evaluate(model_, evaluation, options_.choice_losses, ranks);
    if (own.is_null()) return nullptr;
    acc += number_in(own, "acc");
    acc_norm += number_in(own, own.contains("acc_norm") ? "acc_norm" : "acc");
  }
  result["acc"] = acc / static_cast<double>(questions_.size());
  result["acc_norm"] = acc_norm / static_cast<double>(questions_.size());
  return result;
}

Json TextBenchmarks::evaluate(const TextEvaluation& evaluation, const Communicator& ranks) const {
  Json result = Json::object();
  const auto pauses = [&](const char* section, Json score) {
    result[section] = std::move(score);
    return result[section].is_null();
  };
  const auto passkeys = [&](int64_t length) {
    return passkey_->evaluate(model_, length, evaluation, ranks);
  };
  const bool is_paused =
      (passkey_ && pauses("passkey", at_each_length(model_, evaluation, passkeys))) ||
      (choices_ &&
       pauses("choices", choices_->evaluate(model_, evaluation, options_.choice_losses, ranks))) ||
      (!questions_.empty() && pauses("questions", score_questions(evaluation, ranks))) ||
      (ruler_ && pauses("ruler", ruler_->evaluate(model_, evaluation, ranks)));
  return is_paused ? Json() : result;
}

}  // namespace phasor
