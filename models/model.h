#pragma once

#include <cmath>

#include "encodings/core/stack.h"
#include "platform/parameters/store.h"
#include "platform/train/lockstep.h"

namespace phasor {

/// What a run needs of any model. A constructor only declares parameters; allocate them before the
/// first pass.
class Model {
 public:
  /// A part of a larger model declares its parameters in that one's store.
  explicit Model(ParameterStore* shared = nullptr) : store_(shared != nullptr ? *shared : own_) {}
  virtual ~Model() = default;

  ParameterStore& parameters() { return store_; }
  const ParameterStore& parameters() const { return store_; }

  virtual const ModelShape& shape(int64_t layer) const = 0;
  virtual const EncodingStack& encoding(int64_t layer) const = 0;
  const ModelShape& shape() const { return shape(0); }
  const EncodingStack& encoding() const { return encoding(0); }

  /// The tokens that enter the first block, at the training size.
  virtual int64_t tokens_per_sample() const { return shape().layout.tokens(); }
  /// Of a training step at the training size.
  virtual double flops_per_token() const = 0;

  /// The exponent for layer-wise learning rate decay: 0 for `norm.*` and `head.*`, 1 for the last
  /// block, and one more than the first block for embeddings. A number in a name is a block's.
  int64_t layers_above(const Parameter& parameter) const;
  /// The parameter's factor on the learning rate.
  virtual double lr_scale_of(const Parameter& parameter, double layer_decay) const {
    return std::pow(layer_decay, layers_above(parameter));
  }

  /// The terms that the encodings add to the loss.
  std::vector<std::string> loss_terms() const;

  /// Why it cannot have context parallelism, if it cannot.
  std::optional<std::string> refuses_context() const {
    return shape().causal ? encoding().refuses_split() : "it serves text and video models only";
  }
  /// From now on its passes split their tokens over this group.
  virtual void set_context(std::shared_ptr<ContextGroup> group) { context_ = std::move(group); }
  /// Null without one.
  const std::shared_ptr<ContextGroup>& context() const { return context_; }
  /// What all ranks must run the passes of an allocated model in.
  Lockstep lockstep() const { return Lockstep(store_, context_); }

 private:
  std::shared_ptr<ContextGroup> context_;
  ParameterStore own_;
  ParameterStore& store_;
};

}  // namespace phasor
