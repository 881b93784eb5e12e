#include <ATen/ATen.h>

#include "datasets/image/dense/drawing.h"
#include "launch/tasks/dense/scorers.h"

namespace phasor {
namespace {

constexpr int64_t kStripValues = int64_t{1} << 24;

/// The last one ends where the image does.
std::vector<int64_t> window_starts(int64_t whole, int64_t window, double stride) {
  const int64_t step = std::max<int64_t>(1, std::llround(stride * static_cast<double>(window)));
  std::vector<int64_t> starts;
  for (int64_t start = 0; start + window < whole; start += step) starts.push_back(start);
  starts.push_back(whole - window);
  return starts;
}

/// The last row counts the ignored pixels.
at::Tensor confusion_of(const at::Tensor& labels, const at::Tensor& predicted, int64_t classes) {
  return ((labels.clamp_max(classes) * classes) + predicted)
      .flatten()
      .bincount({}, (classes + 1) * classes)
      .view({-1, classes});
}

void draw_masks(Predictions& predictions, int64_t index, const at::Tensor& labels,
                const at::Tensor& predicted) {
  // A class is named if it has this share of a picture.
  constexpr double kLeastShare = 0.005;
  const std::optional<Image> canvas = predictions.canvas(index);
  if (!canvas) return;
  std::set<int64_t> shown;
  const auto drawn = [&](const at::Tensor& mask) {
    const auto [rows, columns] = canvas->size();
    const at::Tensor small =
        at::_upsample_nearest_exact2d(mask.to(at::kCPU, at::kByte).unsqueeze(0), {rows, columns})
            .contiguous();
    const at::Tensor counts = small.flatten().bincount();
    for (int64_t label = 0; label < std::min(counts.size(0), kIgnoredLabel); ++label) {
      if (counts[label].item<double>() >= kLeastShare * static_cast<double>(rows * columns))
        shown.insert(label);
    }
    Image image = canvas->copy();
    draw_mask(image, std::span(small.data_ptr<uint8_t>(), small.numel()));
    return image;
  };
  const Image truth = drawn(labels);
  const Image found = drawn(predicted);
  predictions.add_drawing(index, truth, found, shown);
}

}  // namespace

void SegmentEvalOptions::declare(Keys& keys) {
  keys.add("eval.stride", stride,
           "Stride of sliding-window inference, as a fraction of data.image_size; 0 takes each "
           "image in "
           "one pass")
      .scores()
      .between(0, 1);
  keys.add("eval.scales", scales,
           "Scales for multi-scale testing, at the last step and in `phasor eval`")
      .between(0.05, 8)
      .may_change();
  keys.add("eval.flip", flip, "Multi-scale testing also uses the horizontal flip of each scale")
      .only_if("eval.scales", [this] { return !scales.empty(); })
      .may_change();
}

Json score_confusion(const at::Tensor& confusion) {
  const at::Tensor right = confusion.diagonal();
  const at::Tensor ious = 100 * right / (confusion.sum(0) + confusion.sum(1) - right);
  const auto number = [](const at::Tensor& value) {
    return value.isnan().item<bool>() ? Json() : Json(value.item<double>());
  };
  Json scores{{"miou", ious.nanmean().nan_to_num().item<double>()},
              {"mean_accuracy", number((100 * right / confusion.sum(1)).nanmean())},
              {"pixel_accuracy", number(100 * right.sum() / confusion.sum())}};
  for (const at::Tensor& iou : ious.unbind()) scores["classes"].push_back(number(iou));
  return scores;
}

at::Tensor SegmentScorer::scores_of(const at::Tensor& pixels) const {
  const Extent size = extent_of(pixels);
  const Extent crop = options.stride == 0 ? size : model.trunk().training_size();
  const Extent window{std::min(crop.rows, size.rows), std::min(crop.columns, size.columns)};
  const auto part = [&](const at::Tensor& map, int64_t top, int64_t left) {
    return map.narrow(1, top, window.rows).narrow(2, left, window.columns);
  };
  const auto scores_at = [&](int64_t top, int64_t left) {
    PassExtras extras;
    return part(
        head.scores(model.maps_of(part(pixels, top, left), {}, extras), model.padded(window)), 0,
        0);
  };
  if (window == size) return scores_at(0, 0);
  const at::Tensor sums =
      at::zeros({1, size.rows, size.columns, classes}, pixels.options().dtype(at::kFloat));
  const at::Tensor counts = sums.new_zeros({1, size.rows, size.columns, 1});
  for (const int64_t top : window_starts(size.rows, window.rows, options.stride)) {
    for (const int64_t left : window_starts(size.columns, window.columns, options.stride)) {
      part(sums, top, left).add_(scores_at(top, left));
      part(counts, top, left).add_(1);
    }
  }
  return sums.div_(counts);
}

Json SegmentScorer::operator()(const DenseEvalLoop& loop) const {
  std::vector<double> scales{1};
  if (loop.is_whole) scales.insert(scales.end(), options.scales.begin(), options.scales.end());
  const auto whole_numbers = at::device(model.parameters().device()).dtype(at::kLong);
  // At one scale, and at all.
  const at::Tensor confusions = at::zeros({2, classes + 1, classes}, whole_numbers);
  // The loss, and the images for which it is no number.
  const at::Tensor totals = at::zeros({2}, whole_numbers);
  const auto add = [&](const Batch& batch) {
    const at::Tensor labels = batch.tensors.at("masks").to(at::kLong);
    // Calls `take` with strips of the probabilities at the mask's size, and their first rows.
    const auto in_strips = [&](size_t scale, bool flips, const auto& take) {
      const at::Tensor& pixels = batch.tensors.at(fmt::format("pixels.{}", scale));
      const at::Tensor scores = flips ? scores_of(pixels.flip(2)).flip(2) : scores_of(pixels);
      const Extent size = extent_of(labels);
      const int64_t rows = std::max<int64_t>(1, kStripValues / (size.columns * classes));
      for (int64_t top = 0; top < size.rows; top += rows)
        take(head.probabilities(resized_rows(scores, size, top, std::min(rows, size.rows - top))),
             top);
    };
    const at::Tensor sum = scales.size() == 1
                               ? at::Tensor()
                               : at::zeros({1, labels.size(1), labels.size(2), classes},
                                           whole_numbers.dtype(at::kFloat));
    const auto add_strip = [&](const at::Tensor& strip, int64_t top) {
      sum.narrow(1, top, strip.size(1)).add_(strip);
    };
    const at::Tensor predicted = at::empty_like(labels);
    const at::Tensor own = at::empty_like(labels, at::kFloat);
    in_strips(0, false, [&](const at::Tensor& strip, int64_t top) {
      const auto part = [&](const at::Tensor& whole) {
        return whole.narrow(1, top, strip.size(1));
      };
      part(predicted).copy_(strip.argmax(3));
      part(own).copy_(strip.gather(3, part(labels).clamp_max(classes - 1).unsqueeze(3)).squeeze(3));
      for (size_t scale = 1; scale < scales.size(); ++scale) {
        if (scales[scale] == 1) add_strip(strip, top);
      }
    });
    confusions[0] += confusion_of(labels, predicted, classes);
    const at::Tensor loss =
        (own.clamp_min(1e-30).log() * labels.ne(kIgnoredLabel)).sum(at::kDouble).neg();
    totals.add_(at::stack({(loss.nan_to_num(0, 0, 0) / kScoreUnit).round().to(at::kLong),
                           loss.isfinite().logical_not().to(at::kLong)}));
    draw_masks(loop.predictions, batch.host.at("index").item<int64_t>(), labels, predicted);
    if (scales.size() == 1) return;
    for (size_t scale = 1; scale < scales.size(); ++scale) {
      if (scales[scale] != 1) in_strips(scale, false, add_strip);
      if (options.flip) in_strips(scale, true, add_strip);
    }
    confusions[1] += confusion_of(labels, sum.argmax(3), classes);
  };
  if (!loop.visit(scales, {{confusions, totals}}, add)) return nullptr;
  const at::Tensor all = sum_over_ranks(confusions, loop.ranks).slice(1, 0, classes);
  const at::Tensor sums = sum_over_ranks(totals, loop.ranks);
  Json scores = score_confusion(all[0]);
  scores["loss"] = sums[1].item<double>() > 0
                       ? NAN
                       : (sums[0] * kScoreUnit / all[0].sum().clamp_min(1)).item<double>();
  scores["stride"] = options.stride;
  if (scales.size() > 1)
    scores.update({{"miou_multi_scale", score_confusion(all[1])["miou"]},
                   {"scales", options.scales},
                   {"flip", options.flip}});
  return scores;
}

}  // namespace phasor
