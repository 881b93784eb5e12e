#include "launch/tasks/video/video_workload.h"

#include <bit>

#include "datasets/tokenizers/same_tokenizer.h"
#include "launch/run/run_folder.h"
#include "launch/tasks/borrowing.h"
#include "launch/tasks/video/borrowed.h"
#include "launch/tasks/video/held_out.h"
#include "launch/tasks/video/video_task.h"
#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

constexpr int64_t kSurveyedRecords = 256;

ImageModel::Keeps keeps_of(const RunConfig& config) {
  return config.parallel.recompute ? ImageModel::Keeps::Inputs : ImageModel::Keeps::Activations;
}

}  // namespace

VideoWorkload::Words VideoWorkload::words_for(const RunConfig& config) {
  const auto& own = config.of<VideoSettings>();
  ChatOptions chat = own.chat;
  chat.reads_thoughts = !config.former_defaults.contains(kThoughtsAreText);
  const std::optional<fs::path>& named = own.sources.tokenizer;
  const std::optional<fs::path> stand_in =
      named && fs::exists(*named)
          ? std::nullopt
          : stand_in_for({named, config.task.init, own.sources.language}, config.checkpoints);
  if (stand_in) return {read_checkpoint(*stand_in, {}).file(kTokenizerFile), chat};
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

VideoWorkload::VideoWorkload(const RunConfig& config, const Words& words)
    : config_(config),
      own_(config.of<VideoSettings>()),
      tokenizer_(words.tokenizer),
      chat_(words.chat, make_tokenizer(tokenizer_, "the model's tokenizer"), config.config),
      model_(std::make_unique<VideoModel>(
          own_.model, own_.images.statistics(),
          own_.model.language.rows_for(chat_.tokenizer().vocabulary_size(), config.config),
          own_.frames, own_.sequence_length, config.encoding, config.config)) {}

VideoWorkload::VideoWorkload(const RunConfig& config, const StoredModel& stored)
    : VideoWorkload(
          config, Words{stored.checkpoint.file(kTokenizerFile), config.of<VideoSettings>().chat}) {}

VideoWorkload::VideoWorkload(const RunConfig& config) : VideoWorkload(config, words_for(config)) {
  const Config& keys = config.config;
  if (model_->parameters().frozen_count() == model_->parameters().count())
    keys.refuse("train.frozen", "leaves nothing to train");
  open_data();
  split_ = evaluation_split(config, splits());
  survey_data();
  tests_.emplace(config);
  if (evaluates()) return;
  if (tests_->any())
    keys.refuse("eval.records",
                "or the data leave no evaluation to add benchmarks or needles to; use `phasor "
                "eval` afterwards");
  if (own_.eval.records > 0)
    log::warn("{} holds no held-out records, so nothing is evaluated", config.task.data_path);
}

void VideoWorkload::open_data() {
  data_.emplace(config_.required_data_path());
  const auto check = [&](const char* key, int64_t frames) {
    if (frames > data_->frames())
      config_.config.refuse(key, fmt::format("is more than the {} that {} holds of each video",
                                             data_->frames(), config_.task.data_path));
  };
  check("data.frames", own_.frames);
  for (const int64_t frames : own_.eval.record_frames) check("eval.record_frames", frames);
}

void VideoWorkload::survey_data() {
  const Config& keys = config_.config;
  survey_ = samples("train", INT64_MAX, own_.frames, /*shuffles=*/false)->survey(kSurveyedRecords);
  if (survey_.records == 0) keys.refuse("data.path", "holds no records to train on");
  if (survey_.targets == 0)
    keys.refuse(
        "data.sequence_length",
        fmt::format(
            "ends before the first answer in all of {} records, so nothing would be learned",
            survey_.records));
  if (survey_.frames == 0 && own_.model.freezes("language") && own_.model.language.lora.rank == 0 &&
      model_->parameters().count("encoding.") == 0)
    keys.refuse("train.frozen",
                fmt::format("leaves nothing to learn from {} records without images or videos",
                            survey_.records));
  if (survey_.cut > 0) {
    log::warn(
        "data.sequence_length = {} cuts answers in {:.1f}% of {} records, and leaves none in "
        "{:.1f}%",
        own_.sequence_length, 100 * survey_.cut, survey_.records, 100 * survey_.lost);
  }
  if (chat_.format().only_media && !own_.model.freezes("language"))
    log::warn("chat.format = {} leaves out the questions, and the language model is trained",
              own_.chat.format);
  model_->expect({survey_.tokens, survey_.targets, survey_.frames});
}

std::shared_ptr<ConversationSamples> VideoWorkload::samples(const std::string& split, int64_t most,
                                                            int64_t frames, bool shuffles) const {
  return std::make_shared<ConversationSamples>(
      *data_, split, chat_,
      SampleFormat{own_.images, model_->cells(), frames, length_at(frames), shuffles}, most);
}

std::unique_ptr<Task> VideoWorkload::objective() const {
  return std::make_unique<VideoTask>(*model_, own_.model.language.dropout, config_.task.seed,
                                     config_.parallel.recompute);
}

int64_t VideoWorkload::default_micro_batch(const Hardware& hardware) const {
  // Where no kernel reads the bias, its dense mask grows with the square of the whole row.
  for (int64_t layer = 0; layer < model_->shape().layers; ++layer) {
    if (model_->encoding().biases_logits(layer) || model_->encoding().rewrites_attention(layer))
      return 1;
  }
  const uint64_t budget = uint64_t{hardware.device.is_cuda() ? 24U : 1U} << 30;
  const uint64_t each = model_->activation_bytes(
      1, own_.sequence_length, own_.frames, hardware.device, hardware.precision, keeps_of(config_));
  const uint64_t by_tokens = (hardware.device.is_cuda() ? 32768 : 4096) / own_.sequence_length;
  return static_cast<int64_t>(
      std::bit_floor(std::max<uint64_t>(1, std::min(budget / each, by_tokens))));
}

uint64_t VideoWorkload::pass_bytes(const Hardware& hardware, const SampleSurvey& records,
                                   int64_t micro_batch, ImageModel::Keeps keeps) const {
  const auto each = [&](double mean, int64_t most) {
    return std::llround(mean + ((static_cast<double>(most) - mean) / std::sqrt(micro_batch)));
  };
  const uint64_t logits = micro_batch * std::llround(records.targets) *
                          model_->language().vocabulary() * at::elementSize(hardware.precision);
  return model_->activation_bytes(micro_batch, each(records.tokens, records.most_tokens),
                                  each(records.frames, records.most_frames), hardware.device,
                                  hardware.precision, keeps) +
         std::min<uint64_t>(logits, ops::default_chunk_bytes(hardware.device));
}

uint64_t VideoWorkload::activation_bytes(const Hardware& hardware, int64_t micro_batch) const {
  return pass_bytes(hardware, survey_, micro_batch, keeps_of(config_));
}

uint64_t VideoWorkload::sample_bytes() const {
  return std::llround(survey_.frames * static_cast<double>(frame_bytes()));
}

uint64_t VideoWorkload::evaluation_bytes(const Hardware& hardware, int64_t micro_batch,
                                         Evaluation::Occasion /*occasion*/) const {
  constexpr int64_t kSurveyedHeldOut = 16;
  if (micro_batch == 0) micro_batch = default_micro_batch(hardware);
  uint64_t most = 0;
  std::set<int64_t> counts(own_.eval.record_frames.begin(), own_.eval.record_frames.end());
  counts.insert(own_.frames);
  for (const int64_t frames : evaluates() ? counts : std::set<int64_t>()) {
    const SampleSurvey records =
        samples(split_, own_.eval.records, frames, /*shuffles=*/false)->survey(kSurveyedHeldOut);
    const int64_t at_once = std::clamp<int64_t>(
        micro_batch * own_.sequence_length / length_at(frames), 1, eval_records());
    most = std::max(most, pass_bytes(hardware, records, at_once, ImageModel::Keeps::Nothing) +
                              (samples_in_tour(eval_records(), at_once, config_.train.workers) *
                               records.most_frames * frame_bytes()));
  }
  if (!tests_->any()) return most;
  const int64_t frames =
      std::max(own_.frames_to_read(),
               own_.eval.needle.needles ? std::ranges::max(own_.eval.needle.frames) : 0);
  return std::max(
      most, model_->language().decoding_bytes(frames * model_->cells().area(), hardware.precision));
}

Json VideoWorkload::describe() const {
  const auto [rows, columns] = model_->cells();
  return {
      {"vocabulary", model_->language().vocabulary()},
      {"sequence_length", own_.sequence_length},
      {"frames", own_.frames},
      {"cells", {rows, columns}},
      {"eval_records", eval_records()},
      {"tokens_per_step",
       std::llround(survey_.tokens * static_cast<double>(config_.train.global_batch))},
      {"data", fmt::format("records of about {:.0f} tokens, {:.0f} of them answers, in the "
                           "chat format {}; {} frames of {} by {} tokens; evaluates on {} records",
                           survey_.tokens, survey_.targets, own_.chat.format, own_.frames, rows,
                           columns, format_count(static_cast<double>(eval_records())))}};
}

void VideoWorkload::label(Checkpoint& checkpoint) const {
  checkpoint.state["vocabulary"] = model_->language().vocabulary();
  checkpoint.files[kTokenizerFile] = tokenizer_;
}

std::set<std::string> VideoWorkload::check_start(const StoredModel& stored,
                                                 const Config& theirs) const {
  const Config& ours = config_.config;
  if (!same_tokenizer(stored.checkpoint.file(kTokenizerFile), tokenizer_,
                      chat_.tokenizer().vocabulary_size()))
    ours.refuse(own_.sources.tokenizer ? "data.tokenizer" : "model.language",
                fmt::format("gives another tokenizer than that of {}", stored.folder));
  for (const std::string& change :
       ours.changes(theirs, [](const Key& key) { return key.name.starts_with("tower."); }))
    log::warn("{} changes what the weights of {} compute", change, stored.folder);
  return {};
}

std::vector<PretrainedPart> VideoWorkload::pretrained_parts() const {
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
  if (!parts.empty()) check_borrowed_settings(config_.config);
  return parts;
}

Json VideoWorkload::open_evaluation(const StoredModel& stored) {
  tests_.emplace(config_);
  // The data that a model trained on may be gone where it meets a benchmark.
  if (!tests_->any() || (own_.eval.records > 0 && fs::exists(config_.task.data_path))) {
    if (own_.eval.records == 0) config_.config.refuse("eval.records", "leaves nothing to evaluate");
    open_data();
    split_ = evaluation_split(config_, *this, stored);
    if (!tests_->any() && !evaluates())
      config_.config.refuse("data.path", "holds no held-out records");
  } else if (own_.eval.records > 0) {
    log::warn("data.path = {} does not exist, so no held-out records are scored",
              config_.task.data_path);
  }
  Json checksums = tests_->fingerprints();
  checksums["data"] = data_fingerprint();
  return checksums;
}

Json VideoWorkload::score_at_frames(const std::string& split, int64_t frames, Tour tour,
                                    const Communicator& ranks) const {
  if (const auto reason = model_->encoding().refuses(Layout::text(length_at(frames))))
    return {{"not_applicable", *reason}};
  const auto records = samples(split, own_.eval.records, frames, own_.eval.shuffle_frames);
  tour.samples = records;
  tour.micro_batch =
      std::max<int64_t>(1, tour.micro_batch * own_.sequence_length / length_at(frames));
  tour.label = fmt::format("held-out records at {} frames", frames);
  return score_records(*model_, *records, tour, ranks);
}

Json VideoWorkload::evaluate_held_out(const Evaluation& evaluation,
                                      const Communicator& ranks) const {
  const at::Device device = model_->parameters().device();
  const std::string split = evaluation.split.value_or(split_);
  const auto records = samples(split, own_.eval.records, own_.frames, own_.eval.shuffle_frames);
  Tour tour{records,
            evaluation.micro_batch > 0
                ? evaluation.micro_batch
                : default_micro_batch({device, model_->language().output().value().scalar_type()}),
            device,
            static_cast<int>(config_.train.workers),
            "held-out records",
            evaluation.progress};
  Json result = score_records(*model_, *records, tour, ranks);
  if (result.is_null()) return result;
  if (result["tokens"] == 0)
    config_.config.refuse("data.sequence_length",
                          "ends before the first answer in every held-out record");
  if (evaluation.occasion == Evaluation::Occasion::OnTheWay) return result;
  Json by_frames;
  for (const int64_t frames : own_.eval.record_frames) {
    const Json score = frames == own_.frames ? result : score_at_frames(split, frames, tour, ranks);
    if (score.is_null()) return nullptr;
    by_frames[std::to_string(frames)] = score;
  }
  if (!by_frames.is_null()) result["record_frames"] = by_frames;
  if (own_.eval.attention_records == 0) return result;
  tour.samples = samples(split, std::min(own_.eval.records, own_.eval.attention_records),
                         own_.frames, own_.eval.shuffle_frames);
  const Json attention = measure_attention(*model_, own_.frames, tour, ranks);
  if (attention.is_null()) return nullptr;
  if (!attention.empty()) result["attention"] = attention;
  return result;
}

Json VideoWorkload::evaluate(const Evaluation& evaluation, const Communicator& ranks) const {
  Json result = evaluates() ? evaluate_held_out(evaluation, ranks) : Json::object();
  if (!result.is_null() && evaluates()) result["split"] = evaluation.split.value_or(split_);
  if (result.is_null() || evaluation.occasion == Evaluation::Occasion::OnTheWay) return result;
  if (own_.eval.shuffle_frames) result["shuffled_frames"] = true;
  return tests_->added_to(result, responder(), evaluation, ranks);
}

Merit VideoWorkload::merit() const {
  return {"loss", "tokens", [](double loss) { return loss; },
          [](const Json& result) {
            return fmt::format("held-out loss {:.4f}, {:.2f}% answered exactly",
                               number_in(result, "loss"), number_in(result, "accuracy"));
          }};
}

std::unique_ptr<Workload> VideoSettings::open(const RunConfig& config,
                                              const StoredModel* stored) const {
  return stored != nullptr ? std::make_unique<VideoWorkload>(config, *stored)
                           : std::make_unique<VideoWorkload>(config);
}

}  // namespace phasor
