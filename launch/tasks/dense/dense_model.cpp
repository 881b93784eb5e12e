#include "launch/tasks/dense/dense_model.h"

#include "launch/trainer/config/run_config.h"
#include "platform/core/arithmetic.h"

namespace phasor {

DenseModel::DenseModel(const RunConfig& config, ClassMap classes)
    : Backbone(config.of<DenseSettings>().backbone, config.of<DenseSettings>().data.images.size(),
               config.encoding, config.config),
      config_(config),
      own_(config.of<DenseSettings>()),
      classes_(std::move(classes)) {}

uint64_t DenseModel::scoring_bytes(Extent size, Extent /*stored*/, at::ScalarType precision) const {
  return activation_bytes(size, precision, ImageModel::Keeps::Nothing);
}

TensorList DenseModel::maps_of(const at::Tensor& pixels, const Mode& mode,
                               PassExtras& extras) const {
  return maps(ops::patches({pixels.contiguous()}, own_.data.images.statistics(),
                           trunk().options().patch_size, trunk().precision()),
              mode, extras);
}

std::vector<LossTerm> DenseModel::with_encoding_terms(std::vector<LossTerm> terms) const {
  for (const std::string& name : loss_terms()) terms.push_back({name, "tokens"});
  return terms;
}

Mode DenseModel::training_mode(const at::Tensor& positions) const {
  return {own_.backbone.trunk.dropout, RandomKey(config_.task.seed).with("dropout"), positions,
          config_.parallel.activation_checkpointing};
}

Extent largest_stored(const DenseDataset& data, const std::string& split) {
  constexpr int64_t kSampled = 16;
  const int64_t count = data.images(split);
  int64_t shorter = 1;
  double aspect = 1;
  for (int64_t index = 0; index < count; index += divide_up(count, kSampled)) {
    const Extent size = decode_image(data.read(split, index).image).size();
    const auto [least, most] = std::minmax(size.rows, size.columns);
    shorter = std::max(shorter, least);
    aspect = std::max(aspect, static_cast<double>(most) / static_cast<double>(least));
  }
  return {shorter, std::llround(aspect * static_cast<double>(shorter))};
}

}  // namespace phasor
