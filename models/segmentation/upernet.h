#pragma once

#include "models/layers/batch_norm.h"
#include "models/layers/convolution.h"
#include "models/segmentation/segmenter.h"

namespace phasor {

struct UperNetOptions {
  int64_t width = 512;
  int64_t auxiliary_width = 256;
  double auxiliary_weight = 0.4;
  std::string norm = "batch";
  double dropout = 0.1;

  void declare(Keys& keys);
  void check(const Config& config) const;
};

/// UperNet (Xiao et al. 2018), with an auxiliary classifier on the second coarsest map.
class UperNet final : public Segmenter {
 public:
  UperNet(ParameterStore& store, const std::vector<int64_t>& widths, int64_t classes,
          UperNetOptions options);

  at::Tensor scores(const TensorList& maps, Extent padded) const override;
  at::Tensor probabilities(const at::Tensor& scores) const override { return scores.softmax(-1); }

  std::vector<LossTerm> loss_terms() const override;
  void prepare(Batch& batch, RandomKey key) const override;
  void add_losses(const TensorList& maps, const Batch& batch, const Mode& mode, Collective* ranks,
                  Loss& loss) const override;

  int64_t rows_of(std::string_view name, const std::vector<Extent>& maps) const override;
  uint64_t loss_bytes(Extent padded) const override;
  /// About eight maps at a quarter of the sides.
  uint64_t scoring_bytes() const override { return 8 * options_.width * sizeof(float) / 16; }

 private:
  /// A convolution, a norm and ReLU.
  struct Unit {
    Convolution convolution;
    std::optional<BatchNormRelu> by_batch;
    std::optional<GroupNorm> by_group;

    at::Tensor operator()(const at::Tensor& map, const Mode& mode, Collective* ranks) const {
      return activated(convolution(map), mode, ranks);
    }
    at::Tensor activated(const at::Tensor& result, const Mode& mode, Collective* ranks) const;
  };

  Unit make_unit(ParameterStore& store, const std::string& name, int64_t in, int64_t out,
                 int64_t side) const;
  at::Tensor fused(const TensorList& maps, const Mode& mode, Collective* ranks) const;

  UperNetOptions options_;
  int64_t classes_;
  std::vector<Unit> laterals_;  // the last takes the pooled maps too
  std::vector<Unit> pools_;
  std::vector<Unit> outputs_;
  // One convolution of all levels at the finest size: the finest level's part, and the others'.
  Unit fusion_;
  std::vector<UpsamplingConvolution> upsampling_;
  Convolution classifier_;
  Unit auxiliary_;
  Convolution auxiliary_classifier_;
};

}  // namespace phasor
