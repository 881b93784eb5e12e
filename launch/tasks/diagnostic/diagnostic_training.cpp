#include "launch/tasks/diagnostic/diagnostic_evaluator.h"
#include "launch/tasks/token_loss.h"

namespace phasor {
namespace {

std::unique_ptr<LanguageModel> make_diagnostic_model(const RunConfig& config, int64_t vocabulary) {
  const auto& own = config.of<DiagnosticSettings>();
  return std::make_unique<LanguageModel>(own.model, vocabulary,
                                         own.positions.widest(own.sequence_length), config.encoding,
                                         config.config);
}

std::shared_ptr<DiagnosticDataset> open_diagnostic_data(const RunConfig& config) {
  auto data = std::make_shared<DiagnosticDataset>(config.task.data_path());
  if (const int64_t length = data->training_set().length;
      length != config.of<DiagnosticSettings>().sequence_length) {
    config.config.refuse(
        "data.sequence_length",
        fmt::format("differs from the {} tokens of the samples in {}; leave it out", length,
                    config.task.data_path()));
  }
  return data;
}

class DiagnosticTraining final : public TrainingTask {
 public:
  explicit DiagnosticTraining(const RunConfig& config)
      : config_(config),
        own_(config.of<DiagnosticSettings>()),
        data_(open_diagnostic_data(config)),
        model_(make_diagnostic_model(
            config, own_.model.rows_for(data_->properties().vocabulary_size, config.config))),
        evaluator_(config, *model_, data_) {
    const DiagnosticSet& set = data_->training_set();
    model_->set_target_share(static_cast<double>(set.targets) /
                             static_cast<double>(set.samples * set.length));
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    return {
        data_->fingerprint(), data_->splits(),
        with_positions(data_->samples("train", 0), own_.positions, RandomKey(config_.task.seed)),
        3 * own_.sequence_length * sizeof(int64_t)};
  }
  void move_data(const fs::path& copy) override { *data_ = DiagnosticDataset(copy); }
  std::unique_ptr<Objective> objective() const override {
    // Backward reads the tokens again with activation checkpointing, and so does a CUDA graph.
    const auto tokens = std::make_shared<std::optional<Tokens>>();
    const auto forward = [this, tokens](const Batch& batch, Collective* /*ranks*/, Loss& loss) {
      std::optional<Tokens>& kept = *tokens;
      Pass pass = model_->new_pass(kept && kept->layout() == batch.layout
                                       ? *kept
                                       : kept.emplace(batch.layout, batch.positions.device()));
      const Mode mode{own_.model.dropout, RandomKey(config_.task.seed).with("dropout"),
                      batch.positions, config_.parallel.activation_checkpointing};
      add_token_loss(*model_, hidden_of_marked(*model_, batch, pass, mode), batch, pass, loss);
    };
    return std::make_unique<ObjectiveOf>(token_loss_terms(*model_), forward);
  }
  const Evaluator* evaluator() const override { return &evaluator_; }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return evaluator_.default_micro_batch(hardware);
  }
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch,
                            bool recomputes) const override {
    return marked_pass_bytes(*model_, hardware, data_->training_set(), micro_batch,
                             recomputes ? 1 : own_.model.layers);
  }

  Json describe() const override {
    return {
        {"vocabulary", model_->vocabulary()},
        {"sequence_length", own_.sequence_length},
        {"data", fmt::format("samples of {}, {} tokens each, vocabulary {}; evaluates on {} {}",
                             data_->properties().task, own_.sequence_length, model_->vocabulary(),
                             evaluator_.sets(), evaluator_.sets() == 1 ? "set" : "sets")}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.state["vocabulary"] = model_->vocabulary();
    checkpoint.state[kTokenMeaning] = data_->properties().token_meaning;
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& /*theirs*/) const override {
    check_same_symbols(config_, *data_, stored);
    return {};
  }

 private:
  const RunConfig& config_;
  const DiagnosticSettings& own_;
  std::shared_ptr<DiagnosticDataset> data_;
  std::unique_ptr<LanguageModel> model_;
  DiagnosticEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> DiagnosticSettings::open_training(const RunConfig& config) const {
  return std::make_unique<DiagnosticTraining>(config);
}

std::unique_ptr<Model> DiagnosticSettings::declare_model(const RunConfig& config,
                                                         const StoredModel& stored) const {
  return make_diagnostic_model(config, stored.checkpoint.state.at("vocabulary").get<int64_t>());
}

}  // namespace phasor
