#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "platform/parameters/initializers.h"

namespace phasor {

struct ParameterSpec {
  std::string name;
  std::vector<int64_t> shape;
  Initializer initializer = constant(0);
  bool decays = false;
  /// Computes in fp32 whatever the run's precision.
  bool fp32 = false;
  /// Pads the rows with zeros to a multiple of this. Checkpoints hold the unpadded shape.
  int64_t row_multiple = 1;
  /// A table that may be initialised from the first rows of a longer or shorter one.
  bool resizable = false;
  /// Makes initial values of `shape` from those stored for another image size.
  std::function<at::Tensor(const at::Tensor& stored, at::IntArrayRef shape)> resample;
  /// A buffer, such as batch norm's running mean. Forward updates it, identically on every rank.
  bool is_statistic = false;
  /// The lowest and highest value. It is clamped when it is drawn, and after each optimizer step.
  std::optional<std::pair<double, double>> bounds;
  /// For the weight of a hidden linear layer, which Muon trains: the rows of each matrix that it
  /// stacks, such as the query's, the key's and the value's.
  std::vector<int64_t> hidden_matrices;

  bool is_hidden() const { return !hidden_matrices.empty(); }
};

class Parameter;
class ParameterStore;

/// Receives gradients. Each use of a parameter is announced in forward and delivered in backward,
/// so the sink knows when a parameter's gradient is complete.
class GradientSink {
 public:
  virtual ~GradientSink() = default;
  virtual void announce(const Parameter& parameter) = 0;
  /// The fp32 tensor, shaped like the parameter's value, that the use adds its gradient to.
  virtual at::Tensor accumulator(const Parameter& parameter) = 0;
  /// The same tensor if it is still uninitialised, in which case the use must write all of it.
  /// Otherwise undefined.
  virtual at::Tensor claim_unwritten(const Parameter& /*parameter*/) { return {}; }
  virtual void delivered(const Parameter& parameter) = 0;
  /// With sharded weights: backward has left the blocks after this one, on all ranks.
  virtual void reached(size_t /*block*/) {}
};

/// A trained tensor: a slice of its store's flat buffers.
class Parameter {
 public:
  /// Marks the second forward of activation checkpointing, whose uses are not announced again.
  struct Replay {
    Replay();
    Replay(const Replay&) = delete;
    Replay& operator=(const Replay&) = delete;
    ~Replay();
  };

  Parameter(ParameterSpec spec, size_t index, const ParameterStore& store);

  /// The value, for use with ATen and autograd. Its gradient reaches the sink by itself.
  at::Tensor use() const;
  /// The value, for a use that has no gradient.
  at::Tensor detached() const;

  /// For fused ops, which call `announce` before reading it, with or without autograd, and
  /// `deliver` once the gradient is known. With sharded weights it gathers the parameter's block,
  /// and the data lasts until another block is read. So backward must ask again, not save it.
  const at::Tensor& value() const;
  /// Of the value.
  at::ScalarType dtype() const { return value_.scalar_type(); }
  /// Whether a use at this moment has a gradient to deliver.
  bool wants_gradient() const;
  void announce() const;
  void deliver(const std::function<void(at::Tensor& accumulator)>& add) const;
  /// For an op that has a gradient for every element, padding included. With `overwrite` it must
  /// store that instead of adding it, which saves zeroing the accumulator and reading it.
  void deliver(const std::function<void(at::Tensor& accumulator, bool overwrite)>& put) const;

  const ParameterSpec& spec() const { return spec_; }
  size_t index() const { return index_; }
  /// A frozen parameter has no gradient and no master copy.
  bool is_frozen() const { return frozen_; }
  /// The block that it is a matrix of; see `ParameterStore::BlockScope`.
  std::optional<size_t> block() const { return block_; }
  /// Where it lies, once the store is allocated.
  size_t bucket() const { return bucket_; }
  int64_t offset() const { return offset_; }
  /// Its elements with the padding rows, and all that it takes of the flat buffers.
  int64_t padded_numel() const;
  int64_t extent() const;
  /// The parameter's view of a buffer that spans its bucket, with its padding rows.
  at::Tensor padded_view(const at::Tensor& flat) const;

 private:
  friend class ParameterStore;

  ParameterSpec spec_;
  std::vector<int64_t> padded_shape_;
  size_t index_;
  const ParameterStore& store_;
  bool frozen_ = false;
  std::optional<size_t> block_;
  bool is_gathered_on_use_ = false;
  size_t bucket_ = 0;
  int64_t offset_ = 0;
  at::Tensor value_;
  GradientSink* sink_ = nullptr;
};

/// Slices of the flat buffers start at multiples of this many elements.
inline constexpr int64_t kSliceAlignment = 64;

inline int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace phasor
