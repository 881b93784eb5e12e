#include "models/segmentation/mask_loss.h"

#include <ATen/ATen.h>

#include "models/detection/matching.h"
#include "platform/device/transfer.h"
#include "platform/ops/deformable/deformable.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

// The same in the costs and in the loss.
constexpr double kMaskClassWeight = 2;
constexpr double kMaskWeight = 5;
constexpr double kDiceWeight = 5;
/// The class loss of a matched query weighs this many times that of an unmatched one.
constexpr int64_t kMatchedWeight = 10;

int64_t uncertain_points(int64_t points) { return 3 * points / 4; }

/// What the loss knows of one image.
struct MaskTargets {
  at::Tensor labels;  // int64 [targets]
  at::Tensor masks;   // fp32 [targets, rows, columns]
  at::Tensor points;  // [layers, count, 2]
  int64_t each = 0;   // how many of them a comparison takes
};

at::Tensor dice_losses(const at::Tensor& overlaps, const at::Tensor& sizes) {
  return 1 - (((2 * overlaps) + 1) / (sizes + 1));
}

/// [layers, targets, queries].
at::Tensor mask_costs(const at::Tensor& logits, const at::Tensor& embeddings,
                      const at::Tensor& pixels, const MaskTargets& targets) {
  const at::NoGradGuard no_grad;
  const int64_t layers = logits.size(0);
  const int64_t count = targets.labels.size(0);
  if (count == 0) return logits.new_empty({layers, 0, logits.size(1)});
  const at::Tensor points = targets.points.slice(1, 0, targets.each).contiguous();
  const at::Tensor wanted =
      ops::sample_points(targets.masks.permute({1, 2, 0}).unsqueeze(0), points.view({1, -1, 2}))
          .view({layers, -1, count})
          .transpose(1, 2);
  TensorList costs;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const at::Tensor masks = pixels.matmul(embeddings[layer].t()).to(at::kFloat).unsqueeze(0);
    const at::Tensor found = ops::sample_points(masks, points.narrow(0, layer, 1))[0];
    const at::Tensor shares = found.sigmoid();
    const at::Tensor own = wanted[layer];
    costs.push_back(
        ((at::softplus(found).sum(0) - own.mm(found)) *
         (kMaskWeight / static_cast<double>(targets.each))) +
        (kDiceWeight * dice_losses(own.mm(shares), shares.sum(0) + own.sum(1, /*keepdim=*/true))));
  }
  return at::stack(costs) -
         (kMaskClassWeight * logits.softmax(2).index_select(2, targets.labels).transpose(1, 2));
}

/// Takes `masks` [layers, targets, rows, columns], and returns [layers, targets, each, 2].
at::Tensor least_certain_points(const at::Tensor& masks, const MaskTargets& targets) {
  const at::NoGradGuard no_grad;
  const at::Tensor candidates = targets.points.narrow(1, targets.each, 3 * targets.each);
  const at::Tensor certainty = ops::sample_points(masks.permute({0, 2, 3, 1}), candidates)
                                   .abs_()
                                   .transpose(1, 2)
                                   .contiguous();
  const at::Tensor chosen = std::get<1>(
      certainty.topk(uncertain_points(targets.each), 2, /*largest=*/false, /*sorted=*/false));
  const at::Tensor kept =
      chosen_rows(candidates, chosen.flatten(1)).unflatten(1, {masks.size(1), -1});
  return at::cat(
      {kept,
       targets.points.slice(1, 4 * targets.each).unsqueeze(1).expand({-1, masks.size(1), -1, -1})},
      2);
}

void add_point_losses(const at::Tensor& embeddings, const at::Tensor& pixels,
                      const MaskTargets& targets, const at::Tensor& matched, TensorList& entropies,
                      TensorList& dice) {
  const int64_t layers = matched.size(0);
  const at::Tensor masks = chosen_rows(embeddings, matched)
                               .flatten(0, 1)
                               .mm(pixels.flatten(0, 1).t())
                               .to(at::kFloat)
                               .view({layers, -1, pixels.size(0), pixels.size(1)});
  const at::Tensor points = least_certain_points(masks, targets);
  const at::Tensor found =
      ops::sample_points(masks.flatten(0, 1).unsqueeze(3), points.flatten(0, 1))
          .view({layers, -1, targets.each});
  const at::Tensor wanted =
      ops::sample_points(targets.masks.unsqueeze(3), points.transpose(0, 1).flatten(1, 2))
          .view({-1, layers, targets.each})
          .transpose(0, 1)
          .contiguous();
  const at::Tensor counts = matched.ge(0);
  const at::Tensor shares = found.sigmoid();
  entropies.push_back(((at::softplus(found) - (found * wanted)).mean(2) * counts).sum(at::kDouble));
  dice.push_back((dice_losses((shares * wanted).sum(2), shares.sum(2) + wanted.sum(2)) * counts)
                     .sum(at::kDouble));
}

}  // namespace

std::vector<LossTerm> mask_loss_terms() {
  return {{"class", "query_weights"}, {"mask", "masks"}, {"dice", "masks"}};
}

void prepare_mask_targets(Batch& batch, int64_t layers, int64_t queries, int64_t points,
                          RandomKey key) {
  const at::Tensor& masks = batch.tensors.at("masks");
  const at::Tensor present = at::zeros({batch.size(), kIgnoredLabel + 1}, at::kBool);
  const at::Tensor drawn =
      at::empty({batch.size(), layers, (5 * points) - uncertain_points(points), 2});
  for (int64_t sample = 0; sample < batch.size(); ++sample) {
    const at::Tensor own = masks[sample].contiguous();
    bool* has = present[sample].data_ptr<bool>();
    for (const uint8_t label : std::span(own.data_ptr<uint8_t>(), own.numel())) has[label] = true;
    const int64_t targets = std::count(has, has + kIgnoredLabel, true);
    batch.counts["masks"] += targets;
    batch.counts["query_weights"] += queries + ((kMatchedWeight - 1) * std::min(targets, queries));

    const RandomKey draws = key.with("points").with(batch.positions[sample].item<int64_t>());
    const std::span<float> out(drawn[sample].data_ptr<float>(), drawn[sample].numel());
    for (size_t point = 0; 2 * point < out.size(); ++point) {
      const uint64_t bits = draws.bits(point);
      out[2 * point] = static_cast<float>(bits >> 40) * 0x1p-24F;
      out[(2 * point) + 1] = static_cast<float>(bits & 0xffffff) * 0x1p-24F;
    }
  }
  batch.host["present"] = present.slice(1, 0, kIgnoredLabel);
  batch.host["points_each"] = at::tensor(points);
  batch.tensors["points"] = drawn;
}

void add_mask_losses(const MaskPredictions& predicted, const Batch& batch, Loss& loss) {
  const profile::Span span("loss", profile::Part::Loss);
  const at::Tensor& masks = batch.tensors.at("masks");
  const TensorList embeddings = predicted.embeddings.unbind();
  const TensorList pixels = predicted.pixels.unbind();
  std::vector<MaskTargets> targets;
  TensorList costs;
  for (int64_t sample = 0; sample < batch.size(); ++sample) {
    const at::Tensor labels =
        to_device(batch.host.at("present")[sample].nonzero().flatten(), masks.device());
    targets.push_back({labels, masks[sample].eq(labels.view({-1, 1, 1})).to(at::kFloat),
                       batch.tensors.at("points")[sample],
                       batch.host.at("points_each").item<int64_t>()});
    costs.push_back(mask_costs(predicted.logits.detach()[sample], embeddings[sample],
                               pixels[sample], targets.back()));
  }
  const TensorList matched = match_queries(costs);

  const int64_t none = predicted.logits.size(3) - 1;
  TensorList labels;
  TensorList entropies;
  TensorList dice;
  for (size_t sample = 0; sample < targets.size(); ++sample) {
    labels.push_back(
        labels_of_queries(matched[sample], targets[sample].labels, predicted.logits.size(2), none));
    if (targets[sample].labels.size(0) > 0)
      add_point_losses(embeddings[sample], pixels[sample], targets[sample], matched[sample],
                       entropies, dice);
  }
  const at::Tensor wanted = at::stack(labels).flatten();
  const at::Tensor each =
      at::nll_loss(predicted.logits.flatten(0, 2).log_softmax(1), wanted, {}, at::Reduction::None);
  loss.add("class", (each * at::where(wanted.eq(none), 1, kMatchedWeight)).sum(at::kDouble) *
                        kMaskClassWeight);
  if (dice.empty()) {
    // Every use of a parameter must deliver a gradient.
    entropies =
        dice = {(predicted.embeddings.sum(at::kDouble) + predicted.pixels.sum(at::kDouble)) * 0};
  }
  loss.add("mask", at::stack(entropies).sum() * kMaskWeight);
  loss.add("dice", at::stack(dice).sum() * kDiceWeight);
}

}  // namespace phasor
