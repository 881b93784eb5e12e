#include "datasets/text/tokenizers/tokenizer.h"
#include "launch/tasks/token_loss.h"
#include "launch/tasks/video/video_evaluator.h"
#include "launch/tasks/video/video_settings.h"
#include "launch/trainer/config/inherit.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// A tokenizer's definition, and the chat format that goes with it.
struct VideoWords {
  std::string tokenizer;
  ChatOptions chat;
};

VideoWords words_for(const RunConfig& config) {
  const auto& own = config.of<VideoSettings>();
  ChatOptions chat = own.chat;
  chat.reads_thoughts = !config.former_defaults.contains(kThoughtsAreText);
  const std::optional<fs::path>& named = own.sources.tokenizer;
  const std::optional<fs::path> fallback =
      named && fs::exists(*named)
          ? std::nullopt
          : fallback_checkpoint({named, config.task.init, own.sources.language},
                                config.checkpoints);
  if (fallback) return {read_checkpoint(*fallback, {}).file(kTokenizerFile), chat};
  if (own.sources.tokenizer)
    return {read_tokenizer_definition(own.sources.tokenizer->string()), chat};
  const char* absent = nullptr;
  for (const auto& [key, path] : {std::pair{"model.init", config.task.init},
                                  std::pair{"model.language", own.sources.language}}) {
    if (path && !fs::exists(*path) && absent == nullptr) absent = key;
    if (!path || !fs::exists(*path)) continue;
    const std::string definition = read_checkpoint(find_checkpoint(*path), {}).file(kTokenizerFile);
    if (definition.empty())
      config.config.refuse(key, "has no tokenizer, since its data was prepared without one");
    return {definition, chat};
  }
  if (absent != nullptr && !config.weights_may_be_absent)
    config.config.refuse(absent, "does not exist");
  return {read_tokenizer_definition("bytes"), absent != nullptr ? ChatOptions() : chat};
}

Chat make_chat(const RunConfig& config, const VideoWords& words) {
  return {words.chat, make_tokenizer(words.tokenizer, "the model's tokenizer"), config.config};
}

std::unique_ptr<VideoModel> make_video_model(const RunConfig& config, int64_t vocabulary) {
  const auto& own = config.of<VideoSettings>();
  return std::make_unique<VideoModel>(own.model, own.images.statistics(), vocabulary, own.frames,
                                      own.sequence_length, config.encoding, config.config);
}

class VideoTraining final : public TrainingTask {
 public:
  VideoTraining(const RunConfig& config, const VideoWords& words)
      : config_(config),
        own_(config.of<VideoSettings>()),
        tokenizer_(words.tokenizer),
        chat_(std::make_shared<Chat>(make_chat(config, words))),
        model_(make_video_model(config, own_.model.language.rows_for(
                                            chat_->tokenizer().vocabulary_size(), config.config))),
        samples_(std::make_shared<VideoSamples>(config, *model_, *chat_)) {
    const Config& keys = config.config;
    if (model_->parameters().frozen_count() == model_->parameters().count())
      keys.refuse("train.frozen", "leaves nothing to train");
    if (std::error_code absent;
        own_.feature_cache && fs::is_regular_file(*own_.feature_cache, absent))
      keys.refuse("data.feature_cache", "is a file; expected a folder");
    samples_->open(config.required_data_path());
    survey_data();
    evaluator_ = std::make_unique<VideoEvaluator>(config, *model_, chat_);
    evaluator_->score_split(samples_, evaluation_split(config, samples_->data().value().splits()));
    if (evaluator_->records() > 0) return;
    if (evaluator_->has_benchmarks())
      keys.refuse("eval.records",
                  "or the data leave no evaluation to add benchmarks or needles to; use `phasor "
                  "eval` afterwards");
    if (own_.eval.records > 0)
      log::warn("{} holds no validation or test records, so nothing is evaluated",
                config.task.data_path());
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    const ConversationDataset& data = samples_->data().value();
    return {data.fingerprint(), data.splits(), training_samples(),
            static_cast<uint64_t>(
                std::llround(survey_.frames * static_cast<double>(samples_->frame_bytes())))};
  }
  void move_data(const fs::path& copy) override { samples_->open(copy); }
  std::shared_ptr<SampleSource> precompute(const TrainingData& data,
                                           const Precomputation& request) override {
    if (!own_.feature_cache) return data.samples;
    return samples_->cache_features(request) ? training_samples() : nullptr;
  }
  std::unique_ptr<Objective> objective() const override {
    // With activation checkpointing, backward reads the tokens again.
    const auto tokens = std::make_shared<std::optional<Tokens>>();
    const auto forward = [this, tokens](const Batch& batch, Collective* /*ranks*/, Loss& loss) {
      if (batch.counts.at("targets") == 0) return;
      Pass pass =
          model_->language().new_pass(tokens->emplace(batch.layout, batch.positions.device()));
      const Mode mode{own_.model.language.dropout, RandomKey(config_.task.seed).with("dropout"),
                      batch.tensors.at("draws"), config_.parallel.activation_checkpointing};
      const at::Tensor hidden = hidden_of_targets(*model_, batch, pass, mode);
      add_token_loss(model_->language(), hidden, batch, pass, loss);
    };
    return std::make_unique<ObjectiveOf>(token_loss_terms(model_->language()), forward);
  }
  const Evaluator* evaluator() const override {
    return evaluator_->records() > 0 ? evaluator_.get() : nullptr;
  }

  double tokens_per_sample() const override { return survey_.tokens; }
  int64_t default_micro_batch(const Hardware& hardware) const override {
    return evaluator_->default_micro_batch(hardware);
  }
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch,
                            bool recomputes) const override {
    return std::max(samples_->pass_bytes(hardware, survey_, micro_batch, keeps_of(recomputes)),
                    own_.feature_cache ? samples_->caching_bytes(hardware) : 0);
  }
  std::optional<Packing> packing(const Hardware& hardware, int64_t micro_batch, int64_t share,
                                 bool recomputes) const override {
    return samples_->packing(hardware, survey_, micro_batch, share, keeps_of(recomputes));
  }
  std::optional<CachePlan> cache(const Hardware& hardware) const override {
    if (!own_.feature_cache) return std::nullopt;
    return CachePlan{*own_.feature_cache, samples_->cache_bytes(hardware)};
  }

  Json describe() const override {
    const auto [rows, columns] = model_->cells();
    return {{"vocabulary", model_->language().vocabulary()},
            {"sequence_length", own_.sequence_length},
            {"frames", own_.frames},
            {"cells", {rows, columns}},
            {"eval_records", evaluator_->records()},
            {"data",
             fmt::format("records of about {:.0f} tokens, {:.0f} of them answers, in the "
                         "chat format {}; {} frames of {} by {} tokens; evaluates on {} records",
                         survey_.tokens, survey_.targets, own_.chat.format, own_.frames, rows,
                         columns, format_count(static_cast<double>(evaluator_->records())))}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.state["vocabulary"] = model_->language().vocabulary();
    checkpoint.files[kTokenizerFile] = tokenizer_;
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& theirs) const override {
    const Config& ours = config_.config;
    if (!same_tokenizer(stored.checkpoint.file(kTokenizerFile), tokenizer_,
                        chat_->tokenizer().vocabulary_size()))
      ours.refuse(own_.sources.tokenizer ? "data.tokenizer" : "model.language",
                  fmt::format("gives another tokenizer than that of {}", stored.folder));
    for (const std::string& change :
         ours.changes(theirs, [](const Key& key) { return key.name.starts_with("tower."); }))
      log::warn("{} changes what the weights of {} compute", change, stored.folder);
    return {};
  }

  std::vector<PretrainedPart> pretrained_parts() const override {
    std::vector<PretrainedPart> parts;
    const auto add = [&](const std::string& part, const std::optional<fs::path>& path,
                         const std::string& prefix, const NameChoice& covers) {
      if (path && fs::exists(*path)) {
        parts.push_back({part == "tower" ? "the tower" : "the language model",
                         finished_checkpoint(*path, "model." + part), prefix, covers});
      } else if (path && config_.weights_may_be_absent) {
        log::warn("model.{} = {} does not exist yet", part, *path);
      } else if (path) {
        config_.config.refuse("model." + part, "does not exist");
      } else if (own_.model.freezes(part) && !config_.task.init) {
        log::warn("train.frozen keeps the {} at random weights, since model.{} is not set", part,
                  part);
      }
    };
    add("language", own_.sources.language, "", [](const std::string& name) {
      return part_of(name) == "language" || part_of(name) == "encoding";
    });
    add("tower", own_.sources.tower, std::string(kTowerPrefix),
        [shapes = model_->parameters().shapes()](const std::string& name) {
          return part_of(name) == "tower" && shapes.contains(name);
        });
    if (!parts.empty()) check_inherited_settings(config_.config);
    return parts;
  }

 private:
  std::shared_ptr<ConversationSamples> training_samples() const {
    return samples_->of("train", INT64_MAX, own_.frames, /*shuffles=*/false);
  }

  void survey_data() {
    constexpr int64_t kSurveyedRecords = 256;
    const Config& keys = config_.config;
    survey_ = training_samples()->survey(kSurveyedRecords);
    if (survey_.records == 0) keys.refuse("data.path", "holds no records to train on");
    if (survey_.targets == 0)
      keys.refuse(
          "data.sequence_length",
          fmt::format(
              "ends before the first answer in all of {} records, so nothing would be learned",
              survey_.records));
    if (survey_.frames == 0 && own_.model.freezes("language") &&
        own_.model.language.lora.rank == 0 && model_->parameters().count("encoding.") == 0)
      keys.refuse("train.frozen",
                  fmt::format("leaves nothing to learn from {} records without images or videos",
                              survey_.records));
    if (survey_.cut > 0) {
      log::warn(
          "data.sequence_length = {} cuts answers in {:.1f}% of {} records, and leaves none in "
          "{:.1f}%",
          own_.sequence_length, 100 * survey_.cut, survey_.records, 100 * survey_.lost);
    }
    if (chat_->format().only_media && !own_.model.freezes("language"))
      log::warn("chat.format = {} leaves out the questions, and the language model is trained",
                own_.chat.format);
    model_->expect(
        {survey_.tokens, survey_.targets, survey_.frames, own_.feature_cache.has_value()});
  }

  const RunConfig& config_;
  const VideoSettings& own_;
  std::string tokenizer_;
  std::shared_ptr<const Chat> chat_;
  std::unique_ptr<VideoModel> model_;
  std::shared_ptr<VideoSamples> samples_;
  SampleStatistics survey_;
  std::unique_ptr<VideoEvaluator> evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> VideoSettings::open_training(const RunConfig& config) const {
  return std::make_unique<VideoTraining>(config, words_for(config));
}

Chat VideoSettings::chat_of(const RunConfig& config, const StoredModel& stored) const {
  return make_chat(config, {stored.checkpoint.file(kTokenizerFile), chat});
}

std::unique_ptr<Model> VideoSettings::declare_model(const RunConfig& config,
                                                    const StoredModel& stored) const {
  return make_video_model(config, stored.checkpoint.state.at("vocabulary").get<int64_t>());
}

}  // namespace phasor
