#include "launch/tasks/dense/dense_evaluator.h"

#include "launch/tasks/stored_vision.h"

namespace phasor {

uint64_t DenseEvaluator::peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const {
  const auto side = static_cast<double>(std::ranges::max(resolutions_on(evaluation.occasion)));
  const Extent stored = largest_stored(*data_, split_);
  return model_.scoring_bytes(own_.scenes.fitted(stored, side), stored, hardware.precision);
}

std::vector<int64_t> DenseEvaluator::resolutions_on(Evaluation::Occasion occasion) const {
  using enum Evaluation::Occasion;
  std::vector<int64_t> resolutions =
      occasion == Periodic ? std::vector<int64_t>() : own_.eval.resolutions;
  if (resolutions.empty() || occasion != Alone)
    resolutions.insert(resolutions.begin(), own_.scenes.side());
  return resolutions;
}

Json DenseEvaluator::score_at(int64_t resolution, const Evaluation& evaluation,
                              const ValidationScenes& scenes, Predictions& predictions,
                              const Communicator& ranks) const {
  if (const auto reason = model_.trunk().refuses(model_.padded({resolution, resolution})))
    return {{"not_applicable", *reason}};
  const auto visit = [&](std::vector<double> sides, Tally tally,
                         const std::function<void(const Batch&)>& take) {
    tally.lists.push_back(predictions.drawn());
    const at::NoGradGuard no_grad;
    for (double& side : sides) side *= static_cast<double>(resolution);
    const EvalLoop loop{validation_scenes(scenes, own_.scenes, sides),
                        1,
                        model_.parameters().device(),
                        static_cast<int>(config_.train.workers),
                        fmt::format("at {} pixels", resolution),
                        evaluation.progress};
    return visit_batches(loop, tally, ranks, [&](const Batch& batch) {
      model_.trunk().forget_sizes();
      take(batch);
    });
  };
  const bool is_whole = evaluation.occasion != Evaluation::Occasion::Periodic;
  Json scores = model_.score({resolution, scenes, is_whole, predictions, ranks, visit});
  if (scores.is_null()) return nullptr;
  scores["images"] = scenes.size();
  for (int64_t label = 0; label < model_.classes().count(); ++label) {
    Json& own = scores["classes"][label];
    own = {{"name", model_.classes().labels[label]}, {config_.kind().best_metric.field, own}};
  }
  if (!is_whole) scores.erase("classes");
  return scores;
}

Json DenseEvaluator::evaluate(const Evaluation& evaluation, const Communicator& ranks) const {
  const int64_t own = own_.scenes.side();
  ValidationScenes scenes{*data_, evaluation.split.value_or(split_)};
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
    for (const char* field : {"loss", config_.kind().best_metric.field, "images"})
      result[field] = member_or_null(scores, field);
  }
  return result;
}

std::unique_ptr<Evaluator> DenseSettings::open_evaluator(const RunConfig& config,
                                                         const StoredModel& stored,
                                                         const Model& declared) const {
  const auto& model = dynamic_cast<const DenseModel&>(declared);
  const auto data = std::make_shared<SceneDataset>(config.required_data_path(), config.task.task);
  const std::string split = evaluation_split(config, data->splits(), data->fingerprint(), stored);
  check_validation_split(config.config, eval.images, split);
  if (const std::string other = data->classes().difference_from(model.classes()); !other.empty())
    config.config.refuse("data.path", fmt::format("has {} as in {}", other, stored.folder));
  return std::make_unique<DenseEvaluator>(config, model, data, split);
}

}  // namespace phasor
