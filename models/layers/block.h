#pragma once

#include "models/layers/attention.h"
#include "models/layers/mlp.h"
#include "models/layers/windows.h"
#include "platform/ops/dropout/dropout.h"
#include "platform/ops/gelu/gelu.h"

namespace phasor {

/// How one forward pass runs. The default is evaluation's, and drops nothing.
struct Mode {
  double dropout = 0;
  RandomKey key{0};
  /// Seeds dropout: each sample's global position, or with packing a number for each token, [rows,
  /// tokens]. Undefined in evaluation.
  at::Tensor positions;
  /// Backward recomputes each block instead of keeping its activations (`train.recompute`).
  bool activation_checkpointing = false;

  /// Gives the pass its random numbers, and returns it.
  Pass& seeded(Pass& pass) const {
    pass.key = key;
    pass.sample_positions = positions;
    return pass;
  }
  /// Dropout. `place` gives each use within a model its own random stream. With a `split`, `input`
  /// has this rank's tokens, which lose the same elements as without one.
  at::Tensor dropped(const at::Tensor& input, std::string_view place,
                     const SequenceSplit* split = nullptr) const;
  /// Stochastic depth: 0 or 1 / (1 - `probability`) for each sample; undefined if all are kept.
  at::Tensor kept(double probability, std::string_view place) const;
};

struct BlockOptions {
  AttentionOptions attention;
  MlpOptions mlp;
  double mlp_ratio = 4;
  NormKind norm = NormKind::Layer;
  double norm_epsilon = 1e-5;
  /// The norms act on the branches' outputs instead of their inputs.
  bool norms_after = false;
  double layer_scale = 0;  ///< LayerScale's initial value; 0 for none.
  double drop_path = 0;
  /// Only so many of the first tokens are read after this block; 0 for all.
  int64_t outputs = 0;

  int64_t hidden(int64_t width) const {
    return std::max<int64_t>(1, std::llround(mlp_ratio * static_cast<double>(width)));
  }
};

/// A transformer block: attention, then an MLP.
class Block {
 public:
  Block(ParameterStore& store, int64_t layer, const ModelShape& shape, const BlockOptions& options)
      : Block(ParameterStore::BlockScope(store), store, layer, shape, options) {}

  /// With `windows`, which outlive backward, the pass's tokens are those of one window.
  void operator()(Residual& residual, Pass& pass, const EncodingStack& encoding, const Mode& mode,
                  const Windows* windows = nullptr) const;

  int64_t outputs() const { return options_.outputs; }

  /// An estimate of the bytes that backward keeps for each token.
  uint64_t bytes_per_token(at::ScalarType precision) const;

 private:
  Block(const ParameterStore::BlockScope& declaring, ParameterStore& store, int64_t layer,
        const ModelShape& shape, const BlockOptions& options);
  void forward(Residual& residual, Pass& pass, const EncodingStack& encoding, const Mode& mode,
               const Windows* windows) const;
  /// Whether the branches reach the stream as their last projection leaves them. The norm that adds
  /// one then also sums its bias's gradient, and takes it out of the windows.
  bool has_direct_branches(const Mode& mode) const {
    return !options_.norms_after && mode.dropout == 0;
  }
  ops::BranchOptions mlp_branch_options(const Mode& mode) const;

  int64_t layer_;
  std::string name_;
  ModelShape shape_;
  BlockOptions options_;
  Norm attention_norm_;
  Attention attention_;
  const Parameter* attention_gain_;
  Norm mlp_norm_;
  Mlp mlp_;
  const Parameter* mlp_gain_;
};

}  // namespace phasor
