#include "launch/tasks/video/video_evaluator.h"

#include <bit>
#include <set>

#include "platform/core/log.h"

namespace phasor {
namespace {

/// Of the weights as they compute, so that training and `phasor eval` find each other's replies.
std::string identity_of(const Model& model, const RunConfig& config) {
  Checksum checksum;
  for (const Parameter& parameter : model.parameters().all()) {
    const at::Tensor values = parameter.detached().cpu().contiguous();
    checksum.add(values.const_data_ptr(), values.nbytes());
  }
  for (const std::string& line : config.config.assignments_without_paths()) {
    const std::string key = line.substr(0, line.find(' '));
    if (config.config.is_defining(key)) checksum.add(line);
  }
  checksum.add(dump_json(config.encoding.plugin_checksums()));
  return checksum.hex();
}

}  // namespace

VideoEvaluator::VideoEvaluator(const RunConfig& config, const VideoModel& model,
                               std::shared_ptr<const Chat> chat)
    : config_(config), own_(config.of<VideoSettings>()), model_(model), chat_(std::move(chat)) {
  for (const auto& [name, path] : own_.eval.benchmarks.paths) {
    if (path) benchmarks_.emplace_back(name, *path, own_, config.config);
  }
  if (own_.eval.needle.needles) needle_.emplace(own_.eval.needle, config.config);
  if (has_benchmarks() && own_.chat.format == "plain")
    config.config.refuse("chat.format", "leaves out the questions of benchmarks and needles");
}

Json VideoEvaluator::checksums() const {
  Json all = Json::object();
  for (const BenchmarkRun& run : benchmarks_)
    all[run.benchmark().name()] = run.benchmark().fingerprint();
  if (needle_) all["needle"] = needle_->fingerprint();
  all["data"] = samples_ ? samples_->data().value().fingerprint() : "";
  return all;
}

int64_t VideoEvaluator::default_micro_batch(const Hardware& hardware) const {
  // A rewrite's logits grow with the square of the whole row.
  for (int64_t layer = 0; layer < model_.shape().layers; ++layer) {
    if (model_.encoding().rewrites_attention(layer)) return 1;
  }
  const uint64_t budget = uint64_t{hardware.device.is_cuda() ? 24U : 1U} << 30;
  const uint64_t each =
      model_.activation_bytes(own_.sequence_length, own_.frames, hardware,
                              keeps_of(config_.parallel.activation_checkpointing));
  const uint64_t by_tokens = (hardware.device.is_cuda() ? 32768 : 4096) / own_.sequence_length;
  return static_cast<int64_t>(
      std::bit_floor(std::max<uint64_t>(1, std::min(budget / each, by_tokens))));
}

uint64_t VideoEvaluator::peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const {
  constexpr int64_t kSurveyedValidation = 16;
  uint64_t most = 0;
  std::set<int64_t> counts(own_.eval.record_frames.begin(), own_.eval.record_frames.end());
  counts.insert(own_.frames);
  for (const int64_t frames : records() > 0 ? counts : std::set<int64_t>()) {
    const SampleStatistics chosen =
        samples_->of(split_, own_.eval.records, frames, /*shuffles=*/false)
            ->survey(kSurveyedValidation);
    const int64_t at_once = std::clamp<int64_t>(
        evaluation.micro_batch * own_.sequence_length / samples_->length_at(frames), 1, records());
    most =
        std::max(most, samples_->pass_bytes(hardware, chosen, at_once, ImageModel::Keeps::Nothing) +
                           (samples_in_eval_loop(records(), at_once, config_.train.worker_count()) *
                            chosen.most_frames * samples_->frame_bytes()));
  }
  if (!has_benchmarks()) return most;
  const int64_t frames =
      std::max(own_.frames_to_read(),
               own_.eval.needle.needles ? std::ranges::max(own_.eval.needle.frames) : 0);
  return std::max(most, model_.language().decoding_bytes(frames * model_.cells().area(), hardware));
}

Json VideoEvaluator::score_at_frames(const std::string& split, int64_t frames, EvalLoop loop,
                                     const Communicator& ranks) const {
  if (const auto reason = model_.encoding().refuses(Layout::text(samples_->length_at(frames))))
    return {{"not_applicable", *reason}};
  const auto chosen = samples_->of(split, own_.eval.records, frames, own_.eval.shuffle_frames);
  loop.samples = chosen;
  loop.micro_batch =
      std::max<int64_t>(1, loop.micro_batch * own_.sequence_length / samples_->length_at(frames));
  loop.label = fmt::format("evaluation records at {} frames", frames);
  return score_records(model_, *chosen, loop, ranks);
}

Json VideoEvaluator::evaluate_validation(const Evaluation& evaluation,
                                         const Communicator& ranks) const {
  const at::Device device = model_.parameters().device();
  const std::string split = evaluation.split.value_or(split_);
  const auto chosen = samples_->of(split, own_.eval.records, own_.frames, own_.eval.shuffle_frames);
  EvalLoop loop{chosen,
                evaluation.micro_batch,
                device,
                config_.train.worker_count(),
                "evaluation records",
                evaluation.progress};
  Json result = score_records(model_, *chosen, loop, ranks);
  if (result.is_null()) return result;
  if (result["tokens"] == 0)
    config_.config.refuse("data.sequence_length",
                          "ends before the first answer in every evaluation record");
  if (evaluation.occasion == Evaluation::Occasion::Periodic) return result;
  Json by_frames;
  for (const int64_t frames : own_.eval.record_frames) {
    const Json score = frames == own_.frames ? result : score_at_frames(split, frames, loop, ranks);
    if (score.is_null()) return nullptr;
    by_frames[std::to_string(frames)] = score;
  }
  if (!by_frames.is_null()) result["record_frames"] = by_frames;
  if (own_.eval.attention_records == 0) return result;
  loop.samples = samples_->of(split, std::min(own_.eval.records, own_.eval.attention_records),
                              own_.frames, own_.eval.shuffle_frames);
  const Json attention = measure_attention(model_, own_.frames, loop, ranks);
  if (attention.is_null()) return nullptr;
  if (!attention.empty()) result["attention"] = attention;
  return result;
}

Json VideoEvaluator::evaluate(const Evaluation& evaluation, const Communicator& ranks) const {
  Json result = records() > 0 ? evaluate_validation(evaluation, ranks) : Json::object();
  if (!result.is_null() && records() > 0) result["split"] = evaluation.split.value_or(split_);
  if (result.is_null() || evaluation.occasion == Evaluation::Occasion::Periodic) return result;
  if (own_.eval.shuffle_frames) result["shuffled_frames"] = true;
  if (!has_benchmarks()) return result;
  Responder responder{model_, *chat_, own_.images};
  const std::optional<fs::path>& chosen = own_.eval.replies;
  std::string identity;
  ranks.together([&] {
    if (!chosen && evaluation.run.empty())
      config_.config.refuse(
          "eval.replies",
          "is not set, and this model stands in no run's folder; add --set eval.replies=FOLDER");
    model_.lockstep().forward([&] {
      if (ranks.is_root()) identity = identity_of(model_, config_);
    });
  });
  const ReplyContext context{responder, ranks, *evaluation.progress,
                             chosen.value_or(evaluation.run / "replies"),
                             ranks.broadcast(identity)};
  for (const BenchmarkRun& run : benchmarks_) {
    const Json score = run.score(context);
    if (score.is_null()) return nullptr;
    result["benchmarks"][run.benchmark().name()] = score;
  }
  if (needle_) {
    result["needle"] = needle_->score(context);
    if (result["needle"].is_null()) return nullptr;
  }
  return result;
}

std::unique_ptr<Evaluator> VideoSettings::open_evaluator(const RunConfig& config,
                                                         const StoredModel& stored,
                                                         const Model& declared) const {
  const auto& video = dynamic_cast<const VideoModel&>(declared);
  const auto stored_chat = std::make_shared<Chat>(chat_of(config, stored));
  auto evaluator = std::make_unique<VideoEvaluator>(config, video, stored_chat);
  const bool has_benchmarks = evaluator->has_benchmarks();
  // The data that a model trained on may be gone where it meets a benchmark.
  if (!has_benchmarks || (eval.records > 0 && fs::exists(config.task.data_path()))) {
    if (eval.records == 0) config.config.refuse("eval.records", "leaves nothing to evaluate");
    const auto samples = std::make_shared<VideoSamples>(config, video, *stored_chat);
    samples->open(config.required_data_path());
    const ConversationDataset& data = samples->data().value();
    evaluator->score_split(samples,
                           evaluation_split(config, data.splits(), data.fingerprint(), stored));
    if (!has_benchmarks && evaluator->records() == 0)
      config.config.refuse("data.path", "holds no validation or test records");
  } else if (eval.records > 0) {
    log::warn("data.path = {} does not exist, so none of its records are scored",
              config.task.data_path());
  }
  return evaluator;
}

}  // namespace phasor
