#include "datasets/text/tokenizers/tokenizer.h"
#include "launch/tasks/text/text_evaluator.h"
#include "launch/tasks/text/text_objective.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

std::unique_ptr<LanguageModel> make_language_model(const RunConfig& config, int64_t vocabulary,
                                                   std::optional<int64_t> end_of_text) {
  const auto& own = config.of<TextSettings>();
  auto model = std::make_unique<LanguageModel>(own.model, vocabulary,
                                               own.positions.widest(own.sequence_length),
                                               config.encoding, config.config);
  model->set_end_of_text(end_of_text);
  return model;
}

class TextTraining final : public TrainingTask {
 public:
  explicit TextTraining(const RunConfig& config)
      : config_(config),
        own_(config.of<TextSettings>()),
        data_(open_mixture(config)),
        model_(make_language_model(
            config, own_.model.rows_for(data_->first().vocabulary_size(), config.config),
            data_->first().end_of_text())),
        evaluator_(config, *model_, data_->first().tokenizer_definition()) {
    evaluator_.score_split(data_, evaluation_split(config, data_->splits()), /*weighs=*/true);
    if (evaluator_.tokens() > 0) return;
    if (evaluator_.has_benchmarks() || own_.eval.documents > 0)
      config.config.refuse("eval.tokens",
                           "or the data leave no evaluation to add benchmarks or documents to");
    if (own_.eval.tokens > 0)
      log::warn("{} holds no validation or test tokens, so nothing is evaluated",
                config.task.data_path());
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    std::shared_ptr<SampleSource> samples = windows();
    if (own_.masks_documents())
      samples = with_masked_documents(samples, data_->first().end_of_text());
    return {data_->fingerprint(), data_->splits(),
            with_positions(samples, own_.positions, RandomKey(config_.task.seed)),
            2 * own_.sequence_length * sizeof(int64_t)};
  }
  void move_data(const fs::path& copy) override { data_->move(copy); }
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
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch,
                            bool recomputes) const override {
    return text_pass_bytes(*model_, hardware, micro_batch, own_.sequence_length,
                           recomputes ? 1 : own_.model.layers);
  }

  Json describe() const override {
    return {{"vocabulary", model_->vocabulary()},
            {"sequence_length", own_.sequence_length},
            {"eval_tokens", evaluator_.tokens()},
            {"data",
             fmt::format("samples of {} tokens{}, vocabulary {}; {}evaluates on {} tokens",
                         own_.sequence_length, own_.masks_documents() ? " in masked documents" : "",
                         model_->vocabulary(), describe_mixture(),
                         format_count(static_cast<double>(evaluator_.tokens())))}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.state["vocabulary"] = model_->vocabulary();
    checkpoint.state["end_of_text"] = data_->first().end_of_text();
    if (std::string tokenizer = data_->first().tokenizer_definition(); !tokenizer.empty())
      checkpoint.files[kTokenizerFile] = std::move(tokenizer);
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& /*theirs*/) const override {
    check_same_tokens(config_, data_->first(), stored);
    return {};
  }

 private:
  std::shared_ptr<SampleSource> windows() const {
    return data_->training_windows(own_.sequence_length,
                                   {static_cast<uint64_t>(config_.task.seed), config_.train.shuffle,
                                    config_.train.shuffle_block});
  }

  /// Each source's share, and how often the run passes over it.
  std::string describe_mixture() const {
    if (data_->sources().size() == 1) return "";
    const TrainOptions& train = config_.train;
    const double samples = train.epochs
                               ? *train.epochs * static_cast<double>(windows()->size())
                               : static_cast<double>(train.steps.value_or(0) * train.global_batch);
    std::vector<std::string> parts;
    for (const auto& [name, data, share] : data_->sources()) {
      if (share == 0) continue;
      const auto own = static_cast<double>(data.training_windows(own_.sequence_length)->size());
      parts.push_back(
          fmt::format("{:.3g}% {} ({:.2f} epochs)", 100 * share, name, share * samples / own));
    }
    return fmt::format("{}; ", fmt::join(parts, ", "));
  }

  const RunConfig& config_;
  const TextSettings& own_;
  std::shared_ptr<TextMixture> data_;
  std::unique_ptr<LanguageModel> model_;
  TextEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> TextSettings::open_training(const RunConfig& config) const {
  return std::make_unique<TextTraining>(config);
}

std::unique_ptr<Model> TextSettings::declare_model(const RunConfig& config,
                                                   const StoredModel& stored) const {
  const Json& state = stored.checkpoint.state;
  std::optional<int64_t> end_of_text;
  if (state.contains("end_of_text")) {
    end_of_text = state["end_of_text"].get<int64_t>();
  } else if (const std::string tokenizer = stored.checkpoint.file(kTokenizerFile);
             !tokenizer.empty()) {
    end_of_text = make_tokenizer(tokenizer, stored.folder.string())->end_of_text();
  }
  return make_language_model(config, state.at("vocabulary").get<int64_t>(), end_of_text);
}

}  // namespace phasor
