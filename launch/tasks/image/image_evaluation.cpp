#include "launch/tasks/image/image_evaluation.h"

#include "launch/tasks/image/attention_measures.h"
#include "launch/tasks/image/image_objective.h"

namespace phasor {
namespace {

constexpr double kLargestImageLoss = 0x1p12;

at::Tensor in_score_units(const at::Tensor& values) {
  return (values.nan_to_num(0, 0, 0) / kScoreUnit).round().to(at::kLong);
}

}  // namespace

int64_t micro_batch_at(const ImageModel& model, Extent size, int64_t micro_batch) {
  return std::clamp<int64_t>(micro_batch * model.tokens(model.training_size()) / model.tokens(size),
                             1, micro_batch);
}

std::set<int64_t> resolutions_on(Evaluation::Occasion occasion, const ImageSettings& settings,
                                 const ImageModel& model) {
  std::set<int64_t> resolutions;
  if (occasion != Evaluation::Occasion::Periodic)
    resolutions.insert(settings.eval.resolutions.begin(), settings.eval.resolutions.end());
  if (resolutions.empty() || occasion != Evaluation::Occasion::Alone)
    resolutions.insert(model.training_size().rows);
  return resolutions;
}

bool ImageScorer::visit(Extent size, int64_t images, int64_t micro_batch, const at::Tensor& totals,
                        const AttentionWatcher& watcher,
                        const std::function<void(const Batch&, const at::Tensor&)>& take) const {
  const at::NoGradGuard no_grad;
  const EvalLoop loop{data.evaluation_samples(settings.images, size, split, images),
                      micro_batch,
                      model.parameters().device(),
                      workers,
                      fmt::format("at {} pixels", size.rows),
                      evaluation.progress};
  const at::Tensor places = at::tensor(classes).to(loop.device);
  return visit_batches(loop, {{totals}}, ranks, [&](const Batch& batch) {
    PassExtras extras{watcher};
    const at::Tensor patches =
        patches_of(batch, settings.images, settings.model.patch_size, model.precision());
    const at::Tensor logits = model.logits(model.taken(patches, size), {}, extras);
    constexpr double kRuledOut = -1e30;
    take(batch,
         classes.empty()
             ? logits
             : logits.index_select(1, places.clamp_min(0)).masked_fill(places.lt(0), kRuledOut));
  });
}

Json ImageScorer::accuracy_at(Extent size) const {
  const at::Tensor totals =
      at::zeros({4}, at::device(model.parameters().device()).dtype(at::kLong));
  const auto add = [&](const Batch& batch, const at::Tensor& logits) {
    const at::Tensor labels = batch.tensors.at("labels").unsqueeze(1);
    const at::Tensor own = logits.gather(1, labels);
    // Of equal logits the lower class comes first, as in an argmax.
    const at::Tensor ahead =
        (logits.gt(own) |
         (logits.eq(own) & at::arange(logits.size(1), labels.options()).lt(labels)))
            .sum(1);
    const at::Tensor losses = image_losses(logits, batch, {});
    const at::Tensor fits = losses.lt(kLargestImageLoss);
    totals.add_(at::stack({in_score_units(losses * fits).sum(), (ahead.lt(1) & fits).sum(),
                           (ahead.lt(5) & fits).sum(), fits.logical_not().sum()}));
  };
  if (!visit(size, settings.eval.images, micro_batch_at(model, size, evaluation.micro_batch),
             totals, {}, add))
    return nullptr;
  const int64_t images = std::min(settings.eval.images, data.images(split));
  const at::Tensor sums = sum_over_ranks(totals, ranks);
  const auto mean = [&](int64_t index, double unit) {
    return sums[index].item<double>() * unit / static_cast<double>(images);
  };
  return {{"loss", mean(3, 1) > 0 ? NAN : mean(0, kScoreUnit)},
          {"top1", mean(1, 100)},
          {"top5", mean(2, 100)},
          {"images", images},
          {"width", size.columns}};
}

Json ImageScorer::attention_at(Extent size) const {
  const int64_t images =
      std::min({settings.eval.attention_images, settings.eval.images, data.images(split)});
  const at::Tensor totals = at::zeros({model.shape().layers, kAttentionMeasures.size()},
                                      at::device(model.parameters().device()).dtype(at::kLong));
  const auto watch = [&](int64_t layer, const Tokens& tokens, const QueryKey& projected,
                         const at::Tensor& weights) {
    totals[layer] += in_score_units(measure_attention(tokens, projected, weights));
  };
  if (!visit(size, images, 1, totals, watch, [](const Batch&, const at::Tensor&) {}))
    return nullptr;
  const at::Tensor means = sum_over_ranks(totals, ranks) * kScoreUnit / images;
  Json layers = Json::array();
  for (int64_t layer = 0; layer < means.size(0); ++layer) {
    means[layer][0] *= model.stride(layer);
    Json& own = layers.emplace_back();
    for (int64_t i = 0; i < means.size(1); ++i)
      own[kAttentionMeasures.at(i)] = means[layer][i].item<double>();
  }
  return layers;
}

Json ImageScorer::operator()() const {
  const bool is_whole = evaluation.occasion != Evaluation::Occasion::Periodic;
  const int64_t own = model.training_size().rows;
  Json result{{"split", split}};
  for (const int64_t resolution : resolutions_on(evaluation.occasion, settings, model)) {
    const Extent size = settings.size_at(resolution);
    Json& score = result["resolutions"][std::to_string(resolution)];
    if (const auto reason = model.refuses(size)) {
      score["not_applicable"] = *reason;
      continue;
    }
    score = accuracy_at(size);
    if (score.is_null()) return nullptr;
    if (resolution == own) {
      for (const char* field : {"loss", "top1", "top5", "images"}) result[field] = score[field];
    }
    if (!is_whole || settings.eval.attention_images == 0) continue;
    score["layers"] = attention_at(size);
    if (score["layers"].is_null()) return nullptr;
  }
  return result;
}

}  // namespace phasor
