#include "models/detection/box_loss.h"

#include <ATen/ATen.h>

#include "models/detection/matching.h"
#include "platform/device/transfer.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

constexpr double kFocalAlpha = 0.25;
constexpr double kClassCost = 2;
// The same in the costs and in the loss.
constexpr double kBoxWeight = 5;
constexpr double kGiouWeight = 2;

/// The focal loss (Lin et al. 2017) of a positive and of a negative logit.
at::Tensor focal_present(const at::Tensor& logits) {
  return kFocalAlpha * (-logits).sigmoid().square() * at::softplus(-logits);
}
at::Tensor focal_absent(const at::Tensor& logits) {
  return (1 - kFocalAlpha) * logits.sigmoid().square() * at::softplus(logits);
}

Objects objects_on(at::Device device, const Objects& objects) {
  return {to_device(objects.boxes, device), to_device(objects.labels, device)};
}

/// [layers, objects, queries].
at::Tensor box_costs(const at::Tensor& logits, const at::Tensor& boxes, const Objects& objects) {
  const at::NoGradGuard no_grad;
  const at::Tensor own = logits.index_select(2, objects.labels).transpose(1, 2);
  const at::Tensor found = boxes.unsqueeze(1);
  const at::Tensor wanted = objects.boxes.unsqueeze(1);
  return (kClassCost * (focal_present(own) - focal_absent(own))) +
         (kBoxWeight * (found - wanted).abs().sum(3)) -
         (kGiouWeight * generalised_iou(found, wanted));
}

/// Of one image, whose `objects` have the `matched` [layers, objects] queries.
at::Tensor image_box_losses(const at::Tensor& logits, const at::Tensor& boxes,
                            const Objects& objects, const at::Tensor& matched) {
  const at::Tensor counts = matched.ge(0);
  const at::Tensor is_own =
      objects.labels.unsqueeze(1).eq(at::arange(logits.size(2), matched.options()));
  const at::Tensor own = (chosen_rows(logits, matched) * is_own).sum(2);
  const at::Tensor found = chosen_rows(boxes, matched);
  const auto total = [&](const at::Tensor& each) { return (each * counts).sum(at::kDouble); };
  return at::stack(
      {focal_absent(logits).sum(at::kDouble) + total(focal_present(own) - focal_absent(own)),
       kBoxWeight * total((found - objects.boxes).abs().sum(2)),
       kGiouWeight * total(1 - generalised_iou(found, objects.boxes))});
}

}  // namespace

at::Tensor generalised_iou(const at::Tensor& first, const at::Tensor& second) {
  constexpr double kLeastArea = 1e-12;
  const auto edge = [](const at::Tensor& box, double side) {
    return box.slice(-1, 0, 2).add(box.slice(-1, 2), side / 2);
  };
  const auto area = [](const at::Tensor& sides) {
    return sides.select(-1, 0) * sides.select(-1, 1);
  };
  const std::array low{edge(first, -1), edge(second, -1)};
  const std::array high{edge(first, 1), edge(second, 1)};
  const at::Tensor common =
      area((at::minimum(high[0], high[1]) - at::maximum(low[0], low[1])).clamp_min(0));
  const at::Tensor hull =
      area(at::maximum(high[0], high[1]) - at::minimum(low[0], low[1])).clamp_min(kLeastArea);
  const at::Tensor either =
      (area(first.slice(-1, 2)) + area(second.slice(-1, 2)) - common).clamp_min(kLeastArea);
  return (common / either) - ((hull - either) / hull);
}

at::Tensor matched_losses(const BoxPredictions& predicted, const std::vector<Objects>& objects) {
  const profile::Span span("loss", profile::Part::Loss);
  const TensorList logits = predicted.logits.unbind();
  const TensorList boxes = predicted.boxes.unbind();
  std::vector<Objects> wanted;
  TensorList costs;
  for (size_t image = 0; image < objects.size(); ++image) {
    wanted.push_back(objects_on(predicted.boxes.device(), objects[image]));
    costs.push_back(box_costs(logits[image], boxes[image], wanted.back()));
  }
  const TensorList matched = match_queries(costs);
  TensorList losses;
  for (size_t image = 0; image < objects.size(); ++image)
    losses.push_back(image_box_losses(logits[image], boxes[image], wanted[image], matched[image]));
  return at::stack(losses).sum(0);
}

at::Tensor denoising_losses(const BoxPredictions& predicted, const std::vector<Objects>& objects,
                            const std::vector<Objects>& queries) {
  const profile::Span span("loss", profile::Part::Loss);
  const TensorList logits = predicted.logits.unbind();
  const TensorList boxes = predicted.boxes.unbind();
  const at::Device device = predicted.boxes.device();
  at::Tensor sum = at::zeros({3}, at::device(device).dtype(at::kDouble));
  for (size_t image = 0; image < objects.size(); ++image) {
    const int64_t all = queries[image].count();
    if (all == 0) continue;
    const Objects& own = objects[image];
    const int64_t groups = all / (2 * own.count());
    const at::Tensor near = at::arange(all, at::device(device)).view({groups, 2, -1}).select(1, 0);
    const Objects wanted =
        objects_on(device, {own.boxes.repeat({groups, 1}), own.labels.repeat({groups})});
    sum = sum + (image_box_losses(logits[image].slice(1, 0, all), boxes[image].slice(1, 0, all),
                                  wanted, near.flatten().expand({logits[image].size(0), -1})) /
                 groups);
  }
  return sum;
}

}  // namespace phasor
