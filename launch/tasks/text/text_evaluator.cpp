#include "launch/tasks/text/text_evaluator.h"

#include "datasets/text/tokenizers/same_tokenizer.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {

uint64_t text_pass_bytes(const LanguageModel& model, const Hardware& hardware, int64_t samples,
                         int64_t length, int64_t kept_blocks) {
  const uint64_t logits =
      samples * length * model.vocabulary() * at::elementSize(hardware.precision);
  return model.activation_bytes(samples, length, hardware.device, hardware.precision, kept_blocks) +
         std::min<uint64_t>(logits, ops::default_chunk_bytes(hardware.device));
}

void check_same_tokens(const RunConfig& config, const TextDataset& data,
                       const StoredModel& stored) {
  const auto vocabulary = stored.checkpoint.state.at("vocabulary").get<int64_t>();
  if (vocabulary != std::max(data.vocabulary_size(), config.of<TextSettings>().model.vocabulary)) {
    config.config.refuse(
        "data.path", fmt::format("has a vocabulary of {}, and {} one of {}", data.vocabulary_size(),
                                 stored.folder, vocabulary));
  }
  const std::string theirs = stored.checkpoint.file(kTokenizerFile);
  const std::string ours = data.tokenizer_definition();
  if (!theirs.empty() && !ours.empty() && !same_tokenizer(theirs, ours, vocabulary)) {
    config.config.refuse("data.path",
                         fmt::format("was prepared with another tokenizer than {}", stored.folder));
  }
}

std::vector<int64_t> TextEvaluator::lengths_on(Evaluation::Occasion occasion) const {
  std::vector<int64_t> lengths = own_.eval.lengths;
  if (lengths.empty() || occasion != Evaluation::Occasion::Alone)
    lengths.push_back(own_.sequence_length);
  return lengths;
}

uint64_t TextEvaluator::peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const {
  const int64_t passkeys = own_.eval.passkey_trials * std::ssize(own_.eval.passkey_depths);
  uint64_t most = 0;
  for (const int64_t length : lengths_on(evaluation.occasion)) {
    if (model_.encoding().refuses(Layout::text(length))) continue;
    const int64_t texts =
        length == own_.sequence_length ? INT64_MAX : std::max(passkeys, tokens() / length);
    const int64_t samples = std::min(
        std::max<int64_t>(1, evaluation.micro_batch * own_.sequence_length / length), texts);
    if (samples > 0) most = std::max(most, text_pass_bytes(model_, hardware, samples, length, 0));
  }
  return most;
}

Json TextEvaluator::score(const std::string& split, const TextEvaluation& text,
                          const Communicator& ranks) const {
  const bool spreads = config_.eval.spreads();
  ranks.together([&] {
    const Waits::Scope reading(ranks.waits(), Waits::For::Data);
    if (!samples_.contains(split))
      samples_.emplace(split, data_->evaluation_tokens(split, own_.eval.tokens, spreads));
  });
  const TokenSample& sample = samples_.at(split);
  Json result = evaluate_text(model_, *data_, sample, text, ranks);
  if (!result.is_null() && sample.tokens() < data_->tokens(split))
    result["sample"] = config_.eval.sample;
  return result;
}

Json TextEvaluator::evaluate(const Evaluation& evaluation, const Communicator& ranks) const {
  const TextEvaluation text{lengths_on(evaluation.occasion),
                            evaluation.micro_batch * own_.sequence_length, evaluation.progress};
  const Json result =
      data_ ? score(evaluation.split.value_or(split_), text, ranks) : Json::object();
  return evaluation.split ? result : benchmarks_.added_to(result, model_, text, ranks);
}

std::unique_ptr<Evaluator> TextSettings::open_evaluator(const RunConfig& config,
                                                        const StoredModel& stored,
                                                        const Model& declared) const {
  const Config& keys = config.config;
  const auto& language = dynamic_cast<const LanguageModel&>(declared);
  TextBenchmarks benchmarks(eval, stored.checkpoint.file(kTokenizerFile), keys);
  if (benchmarks.any() && (config.task.data_path.empty() || eval.tokens == 0))
    return std::make_unique<TextEvaluator>(config, language, std::move(benchmarks), nullptr, "");
  const fs::path& path = config.required_data_path();
  if (eval.tokens == 0) keys.refuse("eval.tokens", "leaves nothing to evaluate");
  const auto data = std::make_shared<TextDataset>(path);
  check_same_tokens(config, *data, stored);
  auto evaluator = std::make_unique<TextEvaluator>(
      config, language, std::move(benchmarks), data,
      evaluation_split(config, data->splits(), data->fingerprint(), stored));
  if (evaluator->tokens() == 0) keys.refuse("data.path", "holds no validation or test tokens");
  return evaluator;
}

}  // namespace phasor
