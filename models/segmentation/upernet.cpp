#include "models/segmentation/upernet.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "platform/profile/span.h"

namespace phasor {
namespace {

constexpr std::array<int64_t, 4> kPoolSides{1, 2, 3, 6};

/// Kaiming normal initialisation by fan-out (He et al. 2015).
Initializer kaiming_normal(int64_t out, int64_t side) {
  return normal(std::sqrt(2 / static_cast<double>(out * side * side)));
}

/// Adaptive average pooling as two matmuls, whose gradient is deterministic on a GPU too.
at::Tensor pooled(const at::Tensor& map, int64_t side) {
  const auto shares = [&](int64_t cells) {
    return at::adaptive_avg_pool1d(at::eye(cells, map.options()), side).t();
  };
  const at::Tensor rows = shares(map.size(1)).matmul(map.flatten(2));
  return shares(map.size(2)).matmul(rows.unflatten(2, {map.size(2), -1}));
}

/// Drops whole channels of each sample.
at::Tensor channel_dropout(const at::Tensor& map, double probability, const Mode& mode,
                           std::string_view place) {
  if (probability == 0) return map;
  return map * ops::dropout(at::ones({map.size(0), 1, 1, map.size(3)}, map.options()), probability,
                            mode.key.with(place), mode.positions);
}

at::Tensor pixel_losses(const at::Tensor& logits, const at::Tensor& labels) {
  const profile::Span span("loss", profile::Part::Loss);
  const at::Tensor rows = resized_map(logits.to(at::kFloat), extent_of(labels)).flatten(0, 2);
  return at::nll_loss(rows.log_softmax(1), labels.flatten(), {}, at::Reduction::None, kIgnoredLabel)
      .sum(at::kDouble);
}

}  // namespace

void UperNetOptions::declare(Keys& keys) {
  keys.add("upernet.width", width, "Channels of the decode head").between(2, 1 << 14);
  keys.add("upernet.auxiliary_width", auxiliary_width, "Channels of the auxiliary head")
      .between(2, 1 << 14);
  keys.add("upernet.auxiliary_weight", auxiliary_weight, "Weight of the auxiliary head's loss")
      .between(0, 100);
  keys.add("upernet.norm", norm, "Batch norm, synchronised over the ranks, or group norm")
      .one_of({"batch", "group"});
  keys.add("upernet.dropout", dropout, "Channel dropout before each classifier")
      .at_least(0)
      .below(1);
}

void UperNetOptions::check(const Config& config) const {
  if (width % 2 != 0) config.refuse("upernet.width", "must be even");
  if (auxiliary_width % 2 != 0) config.refuse("upernet.auxiliary_width", "must be even");
}

at::Tensor UperNet::Unit::activated(const at::Tensor& result, const Mode& mode,
                                    Collective* ranks) const {
  if (by_group) return (*by_group)(result).relu().to(result.scalar_type());
  return mode.positions.defined() ? by_batch.value().train(result, ranks)
                                  : by_batch.value().evaluate(result);
}

UperNet::Unit UperNet::make_unit(ParameterStore& store, const std::string& name, int64_t in,
                                 int64_t out, int64_t side) const {
  Unit unit{
      {store, name, in, out, {.side = side, .bias = false, .weights = kaiming_normal(out, side)}}};
  if (options_.norm == "batch") {
    unit.by_batch.emplace(store, name + ".norm", out);
  } else {
    unit.by_group.emplace(store, name + ".norm", out);
  }
  return unit;
}

UperNet::UperNet(ParameterStore& store, const std::vector<int64_t>& widths, int64_t classes,
                 UperNetOptions options)
    : options_(std::move(options)),
      classes_(classes),
      fusion_(make_unit(store, "head.fusion", options_.width, options_.width, 3)),
      classifier_(store, "head.classes", options_.width, classes, {.weights = normal(0.01)}),
      auxiliary_(make_unit(store, "head.auxiliary", widths.end()[-2], options_.auxiliary_width, 3)),
      auxiliary_classifier_(store, "head.auxiliary.classes", options_.auxiliary_width, classes,
                            {.weights = normal(0.01)}) {
  const int64_t width = options_.width;
  for (size_t level = 0; level + 1 < widths.size(); ++level) {
    laterals_.push_back(
        make_unit(store, fmt::format("head.lateral.{}", level), widths[level], width, 1));
    outputs_.push_back(make_unit(store, fmt::format("head.output.{}", level), width, width, 3));
    upsampling_.emplace_back(store, fmt::format("head.enlarging.{}", level + 1), width, width,
                             kaiming_normal(width, 3));
  }
  for (size_t i = 0; i < kPoolSides.size(); ++i)
    pools_.push_back(make_unit(store, fmt::format("head.pool.{}", i), widths.back(), width, 1));
  laterals_.push_back(make_unit(store, fmt::format("head.lateral.{}", outputs_.size()),
                                widths.back() + (std::ssize(pools_) * width), width, 3));
}

at::Tensor UperNet::fused(const TensorList& maps, const Mode& mode, Collective* ranks) const {
  TensorList context{maps.back()};
  for (size_t i = 0; i < pools_.size(); ++i) {
    context.push_back(resized_map(pools_[i](pooled(maps.back(), kPoolSides.at(i)), mode, ranks),
                                  extent_of(maps.back())));
  }
  at::Tensor above = laterals_.back()(at::cat(context, 3), mode, ranks);
  TensorList levels(maps.size());
  levels.back() = above;
  for (size_t level = outputs_.size(); level-- > 0;) {
    above = laterals_[level](maps[level], mode, ranks) + resized_map(above, extent_of(maps[level]));
    levels[level] = outputs_[level](above, mode, ranks);
  }
  at::Tensor sum = fusion_.convolution(levels[0]);
  for (size_t level = 1; level < levels.size(); ++level)
    sum = sum + upsampling_[level - 1](levels[level], extent_of(sum));
  return fusion_.activated(sum, mode, ranks);
}

at::Tensor UperNet::scores(const TensorList& maps, Extent padded) const {
  return resized_map(classifier_(fused(maps, {}, nullptr)).to(at::kFloat), padded);
}

std::vector<LossTerm> UperNet::loss_terms() const {
  return {{"cross_entropy", "labelled"}, {"auxiliary", "labelled"}};
}

void UperNet::prepare(Batch& batch, RandomKey /*key*/) const {
  batch.counts["labelled"] =
      batch.tensors.at("masks").ne(kIgnoredLabel).count_nonzero().item<int64_t>();
}

void UperNet::add_losses(const TensorList& maps, const Batch& batch, const Mode& mode,
                         Collective* ranks, Loss& loss) const {
  const at::Tensor labels = batch.tensors.at("masks").to(at::kLong);
  const at::Tensor main = channel_dropout(fused(maps, mode, ranks), options_.dropout, mode, "head");
  loss.add("cross_entropy", pixel_losses(classifier_(main), labels));
  const at::Tensor side =
      channel_dropout(auxiliary_(maps.end()[-2], mode, ranks), options_.dropout, mode, "auxiliary");
  loss.add("auxiliary",
           pixel_losses(auxiliary_classifier_(side), labels) * options_.auxiliary_weight);
}

int64_t UperNet::rows_of(std::string_view name, const std::vector<Extent>& maps) const {
  if (name.starts_with("auxiliary")) return maps.end()[-2].area();
  if (name.starts_with("fusion") || name.starts_with("classes")) return maps[0].area();
  const size_t number = name[name.find('.') + 1] - '0';
  return name.starts_with("pool") ? kPoolSides.at(number) * kPoolSides.at(number)
                                  : maps.at(number).area();
}

// Both heads' log-probabilities, and two gradients of one.
uint64_t UperNet::loss_bytes(Extent padded) const {
  return 4 * padded.area() * classes_ * sizeof(float);
}

}  // namespace phasor
