#pragma once

#include "platform/distributed/collective.h"
#include "platform/parameters/store.h"

namespace phasor {

/// Batch normalisation (Ioffe and Szegedy 2015) over the last dimension, followed by ReLU.
class BatchNormRelu {
 public:
  BatchNormRelu(ParameterStore& store, const std::string& name, int64_t width);

  /// Normalises by the statistics over all `ranks`, like SyncBatchNorm, or over `input` if that is
  /// null, and updates the running ones. Collective, and so is its backward.
  at::Tensor train(const at::Tensor& input, Collective* ranks) const;
  /// By the running statistics.
  at::Tensor evaluate(const at::Tensor& input) const;

 private:
  const Parameter& weight_;
  const Parameter& bias_;
  const Parameter& mean_;
  const Parameter& variance_;
};

}  // namespace phasor
