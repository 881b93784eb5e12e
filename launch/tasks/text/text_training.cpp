#include "datasets/text/tokenizers/tokenizer.h"
#include "launch/tasks/text/text_evaluator.h"
#include "launch/tasks/text/text_objective.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

std::unique_ptr<LanguageModel> make_language_model(const RunConfig& config, int64_t vocabulary) {
  const auto& own = config.of<TextSettings>();
  return std::make_unique<LanguageModel>(own.model, vocabulary, Layout::text(own.sequence_length),
                                         config.encoding, config.config);
}

class TextTraining final : public TrainingTask {
 public:
  explicit TextTraining(const RunConfig& config)
      : config_(config),
        own_(config.of<TextSettings>()),
        data_(std::make_shared<TextDataset>(config.task.data_path)),
        model_(make_language_model(config,
                                   own_.model.rows_for(data_->vocabulary_size(), config.config))),
        evaluator_(config, *model_, data_->tokenizer_definition()) {
    evaluator_.score_split(data_, evaluation_split(config, data_->splits()));
    if (evaluator_.tokens() > 0) return;
    if (evaluator_.has_benchmarks())
      config.config.refuse("eval.tokens",
                           "or the data leave no evaluation to add passkeys or choices to");
    if (own_.eval.tokens > 0)
      log::warn("{} holds no validation or test tokens, so nothing is evaluated",
                config.task.data_path);
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    return {data_->fingerprint(), data_->splits(), data_->training_windows(own_.sequence_length),
            2 * own_.sequence_length * sizeof(int64_t)};
  }
  void move_data(const fs::path& copy) override { *data_ = TextDataset(copy); }
  std::unique_ptr<Objective> objective() const override {
    return std::make_unique<TextObjective>(*model_, own_.model.dropout, config_.task.seed,
                                           config_.parallel.activation_checkpointing);
  }
  const Evaluator* evaluator() const override {
    return evaluator_.tokens() > 0 ? &evaluator_ : nullptr;
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return evaluator_.default_micro_batch(hardware);
  }
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const override {
    return text_pass_bytes(*model_, hardware, micro_batch, own_.sequence_length,
                           config_.parallel.activation_checkpointing ? 1 : own_.model.layers);
  }

  Json describe() const override {
    return {{"vocabulary", model_->vocabulary()},
            {"sequence_length", own_.sequence_length},
            {"eval_tokens", evaluator_.tokens()},
            {"data", fmt::format("samples of {} tokens, vocabulary {}; evaluates on {} tokens",
                                 own_.sequence_length, model_->vocabulary(),
                                 format_count(static_cast<double>(evaluator_.tokens())))}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.state["vocabulary"] = model_->vocabulary();
    if (std::string tokenizer = data_->tokenizer_definition(); !tokenizer.empty())
      checkpoint.files[kTokenizerFile] = std::move(tokenizer);
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& /*theirs*/) const override {
    check_same_tokens(config_, *data_, stored);
    return {};
  }

 private:
  const RunConfig& config_;
  const TextSettings& own_;
  std::shared_ptr<TextDataset> data_;
  std::unique_ptr<LanguageModel> model_;
  TextEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> TextSettings::open_training(const RunConfig& config) const {
  return std::make_unique<TextTraining>(config);
}

std::unique_ptr<Model> TextSettings::declare_model(const RunConfig& config,
                                                   const StoredModel& stored) const {
  return make_language_model(config, stored.checkpoint.state.at("vocabulary").get<int64_t>());
}

}  // namespace phasor
