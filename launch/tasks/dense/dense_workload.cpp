#include "launch/tasks/dense/dense_workload.h"

#include <bit>

#include "launch/run/run_config.h"
#include "launch/tasks/stored_vision.h"
#include "platform/core/arithmetic.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {

DenseWorkload::DenseWorkload(const RunConfig& config, const DenseSettings& settings,
                             const StoredModel* stored)
    : config_(config), own_(settings) {
  if (stored == nullptr) {
    data_.emplace(config.task.data_path, config.task.task);
    split_ = evaluation_split(config, data_->splits());
    if (split_.empty() && own_.eval.images > 0)
      log::warn("{} holds no held-out images, so nothing is evaluated", config.task.data_path);
  }
  classes_ = stored == nullptr ? data_.value().classes() : classes_of(*stored);
  backbone_ = std::make_unique<Backbone>(own_.backbone, own_.scenes.images.size(), config.encoding,
                                         config.config);
}

std::shared_ptr<SampleSource> DenseWorkload::training_samples() const {
  return training_scenes(data_.value(), own_.scenes, config_.task.seed,
                         {[this](Extent size) { return backbone_->padded(size); },
                          [this](Extent size) { return backbone_->trunk().tokens(size); },
                          [this](Batch& batch) { complete(batch); }});
}

void DenseWorkload::move_data(const fs::path& copy) { data_.emplace(copy, config_.task.task); }

Extent DenseWorkload::largest_stored(const std::string& split) const {
  constexpr int64_t kSampled = 16;
  const int64_t count = data_.value().images(split);
  int64_t shorter = 1;
  double aspect = 1;
  for (int64_t index = 0; index < count; index += divide_up(count, kSampled)) {
    const Extent size = decode_image(data_.value().read(split, index).image).size();
    const auto [least, most] = std::minmax(size.rows, size.columns);
    shorter = std::max(shorter, least);
    aspect = std::max(aspect, static_cast<double>(most) / static_cast<double>(least));
  }
  return {shorter, std::llround(aspect * static_cast<double>(shorter))};
}

Extent DenseWorkload::largest_training_size() const {
  const SceneOptions& scenes = own_.scenes;
  const double side = static_cast<double>(scenes.side()) * scenes.scale.back();
  return backbone_->padded(scenes.detects ? scenes.fitted(largest_stored("train"), side)
                                          : scenes.images.size());
}

uint64_t DenseWorkload::training_bytes(at::ScalarType precision) const {
  using enum ImageModel::Keeps;
  const Extent largest = largest_training_size();
  return backbone_->activation_bytes(largest, precision,
                                     config_.parallel.recompute ? Inputs : Activations) +
         loss_bytes(largest);
}

int64_t DenseWorkload::default_micro_batch(const Hardware& hardware) const {
  const uint64_t budget = uint64_t{hardware.device.is_cuda() ? 24U : 2U} << 30;
  return static_cast<int64_t>(
      std::bit_floor(std::clamp<uint64_t>(budget / training_bytes(hardware.precision), 1, 256)));
}

uint64_t DenseWorkload::activation_bytes(const Hardware& hardware, int64_t micro_batch) const {
  return micro_batch * training_bytes(hardware.precision);
}

uint64_t DenseWorkload::sample_bytes() const {
  return largest_training_size().area() * (own_.scenes.detects ? 3 : 4);
}

uint64_t DenseWorkload::scoring_bytes(Extent size, Extent /*stored*/,
                                      at::ScalarType precision) const {
  return backbone_->activation_bytes(size, precision, ImageModel::Keeps::Nothing);
}

uint64_t DenseWorkload::evaluation_bytes(const Hardware& hardware, int64_t /*micro_batch*/,
                                         Evaluation::Occasion occasion) const {
  const auto side = static_cast<double>(std::ranges::max(resolutions_on(occasion)));
  const Extent stored = largest_stored(split_);
  return scoring_bytes(own_.scenes.fitted(stored, side), stored, hardware.precision);
}

std::vector<int64_t> DenseWorkload::resolutions_on(Evaluation::Occasion occasion) const {
  using enum Evaluation::Occasion;
  std::vector<int64_t> resolutions =
      occasion == OnTheWay ? std::vector<int64_t>() : own_.eval.resolutions;
  if (resolutions.empty() || occasion != Alone)
    resolutions.insert(resolutions.begin(), own_.scenes.side());
  return resolutions;
}

Json DenseWorkload::describe() const {
  const auto [rows, columns] = own_.scenes.images.size();
  const bool detects = own_.scenes.detects;
  Json fields{{"classes", classes_.count()},
              {"head", own_.head},
              {"head_parameters", backbone_->parameters().count("head.")},
              {"image_size", {rows, columns}},
              {"eval_images", eval_images()},
              {"data", fmt::format("images {}, {} classes for {}; evaluates on {} images",
                                   detects ? fmt::format("at a shorter side of {}", rows)
                                           : fmt::format("in crops of {} by {}", rows, columns),
                                   classes_.count(), own_.head,
                                   format_count(static_cast<double>(eval_images())))}};
  // Images of many sizes are no measure of speed.
  if (!detects) fields["unit"] = "images";
  return fields;
}

void DenseWorkload::label(Checkpoint& checkpoint) const {
  checkpoint.files[ClassMap::kFile] = classes_.text();
}

bool DenseWorkload::has_same_head(const Config& theirs) const {
  return theirs.value("model.head") == Value{own_.head};
}

NameChoice DenseWorkload::carried_over(const Config& theirs) const {
  if (has_same_head(theirs)) return {};
  log::info("the backbone carries over, and {} starts afresh", own_.head);
  const bool keeps_token =
      own_.backbone.trunk.has_class_token() && theirs.value("model.class_token") == Value{true} &&
      theirs.value("model.window").value_or(Value{int64_t{0}}) == Value{int64_t{0}};
  return [keeps_token](const std::string& name) {
    return name == "class_token" ? keeps_token
                                 : !name.starts_with("head.") && !name.starts_with("norm.");
  };
}

std::set<std::string> DenseWorkload::check_start(const StoredModel& stored,
                                                 const Config& theirs) const {
  check_vision_start(config_.config, theirs, stored.folder);
  if (!has_same_head(theirs)) return {};
  const std::string difference = classes_.difference_from(classes_of(stored));
  if (difference.empty()) return {};
  log::info("the classifiers start afresh, since the data has {}", difference);
  std::set<std::string> afresh;
  for (const auto& [name, shape] : backbone_->parameters().shapes()) {
    if (name.starts_with("head.") && name.find(".classes") != std::string::npos)
      afresh.insert(name);
  }
  return afresh;
}

Json DenseWorkload::open_evaluation(const StoredModel& stored) {
  const SceneDataset& data = data_.emplace(config_.required_data_path(), config_.task.task);
  split_ = evaluation_split(config_, *this, stored);
  check_held_out(config_.config, own_.eval.images, split_);
  if (const std::string difference = data.classes().difference_from(classes_); !difference.empty())
    config_.config.refuse("data.path", fmt::format("has {} as in {}", difference, stored.folder));
  return {{"data", data_fingerprint()}};
}

TensorList DenseWorkload::maps_of(const at::Tensor& pixels, const Mode& mode,
                                  PassExtras& extras) const {
  const ImageModel& trunk = backbone_->trunk();
  return backbone_->maps(ops::patches({pixels.contiguous()}, own_.scenes.images.statistics(),
                                      trunk.options().patch_size, trunk.precision()),
                         mode, extras);
}

std::vector<LossTerm> DenseWorkload::with_encoding_terms(std::vector<LossTerm> terms) const {
  for (const std::string& name : backbone_->loss_terms()) terms.push_back({name, "tokens"});
  return terms;
}

Mode DenseWorkload::training_mode(const at::Tensor& positions) const {
  return {own_.backbone.trunk.dropout, RandomKey(config_.task.seed).with("dropout"), positions,
          config_.parallel.recompute};
}

Json DenseWorkload::score_at(int64_t resolution, const Evaluation& evaluation,
                             const HeldOutScenes& scenes, Predictions& predictions,
                             const Communicator& ranks) const {
  if (const auto reason = backbone_->trunk().refuses(backbone_->padded({resolution, resolution})))
    return {{"not_applicable", *reason}};
  const auto visit = [&](std::vector<double> sides, Tally tally,
                         const std::function<void(const Batch&)>& take) {
    tally.lists.push_back(predictions.drawn());
    const at::NoGradGuard no_grad;
    for (double& side : sides) side *= static_cast<double>(resolution);
    const Tour tour{held_out_scenes(scenes, own_.scenes, sides),
                    1,
                    backbone_->parameters().device(),
                    static_cast<int>(config_.train.workers),
                    fmt::format("at {} pixels", resolution),
                    evaluation.progress};
    return visit_batches(tour, tally, ranks, [&](const Batch& batch) {
      backbone_->trunk().forget_sizes();
      take(batch);
    });
  };
  const bool is_whole = evaluation.occasion != Evaluation::Occasion::OnTheWay;
  Json scores = score({resolution, scenes, is_whole, predictions, ranks, visit});
  if (scores.is_null()) return nullptr;
  scores["images"] = scenes.size();
  for (int64_t label = 0; label < classes_.count(); ++label) {
    Json& own = scores["classes"][label];
    own = {{"name", classes_.labels[label]}, {merit().field, own}};
  }
  if (!is_whole) scores.erase("classes");
  return scores;
}

Json DenseWorkload::evaluate(const Evaluation& evaluation, const Communicator& ranks) const {
  const int64_t own = own_.scenes.side();
  HeldOutScenes scenes{data_.value(), evaluation.split.value_or(split_)};
  ranks.together([&] {
    scenes.records = scenes.data.choose(scenes.split, own_.eval.images, config_.eval.spreads());
  });
  Predictions predictions(evaluation, own_.eval, scenes);
  Json result{{"resolutions", Json::object()}, {"split", scenes.split}};
  if (scenes.size() < scenes.data.images(scenes.split)) result["sample"] = config_.eval.sample;
  for (const int64_t resolution : resolutions_on(evaluation.occasion)) {
    const std::string name = std::to_string(resolution);
    if (result["resolutions"].contains(name)) continue;
    const Json scores = result["resolutions"][name] =
        score_at(resolution, evaluation, scenes, predictions, ranks);
    if (scores.is_null()) return nullptr;
    if (const Json drawings = predictions.finish_drawings(ranks); !drawings.empty())
      result["drawings"] = drawings;
    if (resolution != own) continue;
    for (const char* field : {"loss", merit().field, "images"})
      result[field] = member_or_null(scores, field);
  }
  return result;
}

}  // namespace phasor
