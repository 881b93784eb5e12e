#include "datasets/text/text_dataset.h"
#include "datasets/tokenizers/same_tokenizer.h"
#include "datasets/tokenizers/tokenizer.h"
#include "launch/run/run_config.h"
#include "launch/tasks/text/text_benchmarks.h"
#include "launch/tasks/text/text_task.h"
#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

int64_t default_tokens_per_pass(at::Device device) { return device.is_cuda() ? 16384 : 2048; }

class TextWorkload final : public Workload {
 public:
  explicit TextWorkload(const RunConfig& config)
      : config_(config),
        own_(config.of<TextSettings>()),
        data_(config.task.data_path),
        split_(evaluation_split(config, data_->splits())) {
    make_model(own_.model.rows_for(data_->vocabulary_size(), config.config));
    benchmarks_.emplace(own_.eval, data_->tokenizer_definition(), config.config);
    if (eval_tokens() > 0) return;
    if (benchmarks_->any())
      config.config.refuse("eval.tokens",
                           "or the data leave no evaluation to add passkeys or choices to");
    if (own_.eval.tokens > 0)
      log::warn("{} holds no held-out tokens, so nothing is evaluated", config.task.data_path);
  }

  TextWorkload(const RunConfig& config, const StoredModel& stored)
      : config_(config), own_(config.of<TextSettings>()) {
    make_model(stored.checkpoint.state.at("vocabulary").get<int64_t>());
  }

  Model& model() const override { return *model_; }
  std::string data_fingerprint() const override { return data_ ? data_->fingerprint() : ""; }
  Splits splits() const override { return data_ ? data_->splits() : Splits(); }
  std::shared_ptr<SampleSource> training_samples() const override {
    return data_->training_windows(own_.sequence_length);
  }
  void move_data(const fs::path& copy) override { data_.emplace(copy); }

  std::unique_ptr<Task> objective() const override {
    return std::make_unique<TextTask>(*model_, own_.model.dropout, config_.task.seed,
                                      config_.parallel.recompute);
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return default_tokens_per_pass(hardware.device) / own_.sequence_length;
  }

  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const override {
    return pass_bytes(hardware, micro_batch, own_.sequence_length,
                      config_.parallel.recompute ? 1 : own_.model.layers);
  }

  uint64_t sample_bytes() const override { return 2 * own_.sequence_length * sizeof(int64_t); }

  uint64_t evaluation_bytes(const Hardware& hardware, int64_t micro_batch,
                            Evaluation::Occasion occasion) const override {
    if (micro_batch == 0) micro_batch = std::max<int64_t>(1, default_micro_batch(hardware));
    const int64_t passkeys = own_.eval.passkey_trials * std::ssize(own_.eval.passkey_depths);
    uint64_t most = 0;
    for (const int64_t length : lengths_on(occasion)) {
      if (model_->encoding().refuses(Layout::text(length))) continue;
      const int64_t texts =
          length == own_.sequence_length ? INT64_MAX : std::max(passkeys, eval_tokens() / length);
      const int64_t samples =
          std::min(std::max<int64_t>(1, micro_batch * own_.sequence_length / length), texts);
      if (samples > 0) most = std::max(most, pass_bytes(hardware, samples, length, 0));
    }
    return most;
  }

  Json describe() const override {
    return {{"vocabulary", model_->vocabulary()},
            {"sequence_length", own_.sequence_length},
            {"eval_tokens", eval_tokens()},
            {"data", fmt::format("samples of {} tokens, vocabulary {}; evaluates on {} tokens",
                                 own_.sequence_length, model_->vocabulary(),
                                 format_count(static_cast<double>(eval_tokens())))}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.state["vocabulary"] = model_->vocabulary();
    if (std::string tokenizer = data_->tokenizer_definition(); !tokenizer.empty())
      checkpoint.files[kTokenizerFile] = std::move(tokenizer);
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& /*theirs*/) const override {
    check_same_tokens(stored);
    return {};
  }

  bool evaluates() const override { return eval_tokens() > 0; }

  Json open_evaluation(const StoredModel& stored) override {
    const Config& keys = config_.config;
    benchmarks_.emplace(own_.eval, stored.checkpoint.file(kTokenizerFile), keys);
    if ((!config_.task.data_path.empty() && own_.eval.tokens > 0) || !benchmarks_->any()) {
      const fs::path& path = config_.required_data_path();
      if (own_.eval.tokens == 0) keys.refuse("eval.tokens", "leaves nothing to evaluate");
      data_.emplace(path);
      check_same_tokens(stored);
      split_ = evaluation_split(config_, *this, stored);
      if (eval_tokens() == 0) keys.refuse("data.path", "holds no held-out tokens");
    }
    return {{"data", data_fingerprint()}, {"choices", benchmarks_->choices_fingerprint()}};
  }

  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override {
    TextEvaluation text{lengths_on(evaluation.occasion),
                        evaluation.micro_batch > 0
                            ? evaluation.micro_batch * own_.sequence_length
                            : default_tokens_per_pass(model_->parameters().device()),
                        evaluation.progress};
    const Json held_out =
        data_ ? score(evaluation.split.value_or(split_), text, ranks) : Json::object();
    return evaluation.split ? held_out : benchmarks_->added_to(held_out, *model_, text, ranks);
  }

  Merit merit() const override {
    return {"loss", "tokens", [](double loss) { return loss; },
            [](const Json& result) {
              return fmt::format("held-out loss {:.4f}, perplexity {:.2f}",
                                 number_in(result, "loss"), number_in(result, "perplexity"));
            }};
  }

 private:
  void make_model(int64_t vocabulary) {
    model_ =
        std::make_unique<LanguageModel>(own_.model, vocabulary, Layout::text(own_.sequence_length),
                                        config_.encoding, config_.config);
  }

  uint64_t pass_bytes(const Hardware& hardware, int64_t samples, int64_t length,
                      int64_t kept_blocks) const {
    const uint64_t logits =
        samples * length * model_->vocabulary() * at::elementSize(hardware.precision);
    return model_->activation_bytes(samples, length, hardware.device, hardware.precision,
                                    kept_blocks) +
           std::min<uint64_t>(logits, ops::default_chunk_bytes(hardware.device));
  }

  std::vector<int64_t> lengths_on(Evaluation::Occasion occasion) const {
    std::vector<int64_t> lengths = own_.eval.lengths;
    if (lengths.empty() || occasion != Evaluation::Occasion::Alone)
      lengths.push_back(own_.sequence_length);
    return lengths;
  }

  int64_t eval_tokens() const {
    return split_.empty() ? 0 : std::clamp<int64_t>(data_->tokens(split_) - 1, 0, own_.eval.tokens);
  }

  Json score(const std::string& split, const TextEvaluation& text,
             const Communicator& ranks) const {
    const bool spreads = config_.eval.spreads();
    ranks.together([&] {
      const Waits::Scope reading(ranks.waits(), Waits::For::Data);
      if (!samples_.contains(split))
        samples_.emplace(split, data_->evaluation_tokens(split, own_.eval.tokens, spreads));
    });
    const TokenSample& sample = samples_.at(split);
    Json result = evaluate_text(*model_, *data_, sample, text, ranks);
    if (!result.is_null() && sample.tokens() < data_->tokens(split))
      result["sample"] = config_.eval.sample;
    return result;
  }

  void check_same_tokens(const StoredModel& stored) const {
    const auto vocabulary = stored.checkpoint.state.at("vocabulary").get<int64_t>();
    if (vocabulary != std::max(data_->vocabulary_size(), own_.model.vocabulary)) {
      config_.config.refuse("data.path",
                            fmt::format("has a vocabulary of {}, and {} one of {}",
                                        data_->vocabulary_size(), stored.folder, vocabulary));
    }
    const std::string theirs = stored.checkpoint.file(kTokenizerFile);
    const std::string ours = data_->tokenizer_definition();
    if (!theirs.empty() && !ours.empty() && !same_tokenizer(theirs, ours, vocabulary)) {
      config_.config.refuse(
          "data.path", fmt::format("was prepared with another tokenizer than {}", stored.folder));
    }
  }

  const RunConfig& config_;
  const TextSettings& own_;
  std::optional<TextDataset> data_;
  std::string split_;
  mutable std::map<std::string, TokenSample> samples_;  ///< By split, once chosen.
  std::unique_ptr<LanguageModel> model_;
  std::optional<TextBenchmarks> benchmarks_;
};

}  // namespace

std::unique_ptr<Workload> TextSettings::open(const RunConfig& config,
                                             const StoredModel* stored) const {
  return stored != nullptr ? std::make_unique<TextWorkload>(config, *stored)
                           : std::make_unique<TextWorkload>(config);
}

}  // namespace phasor
