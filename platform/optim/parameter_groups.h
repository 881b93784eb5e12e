#pragma once

#include <functional>

#include "platform/parameters/store.h"

namespace phasor {

/// Parameters that share their hyperparameters, as in `torch.optim`.
struct ParameterGroup {
  std::vector<size_t> parameters;  ///< Indices into the store.
  double lr_scale = 1;
  bool weight_decay = false;
};

/// Groups parameters by `ParameterSpec::decays`, and by `lr_scale_of` if it is given.
std::vector<ParameterGroup> group_parameters(
    const ParameterStore& store, const std::function<double(const Parameter&)>& lr_scale_of = {});

/// The groups as kernels read them: an entry for each block of 64 elements that this rank owns.
struct ParameterBlocks {
  ParameterBlocks(const ParameterStore& store, const std::vector<ParameterGroup>& groups);

  /// The entries of one bucket.
  at::Tensor in_bucket(const at::Tensor& entries, size_t bucket) const {
    return entries.slice(0, first_blocks[bucket], first_blocks[bucket + 1]);
  }

  at::Tensor owners;     ///< The index of the parameter.
  at::Tensor decays;     ///< bool
  at::Tensor lr_scales;  ///< fp32
  at::Tensor spans;      ///< [2, parameters]: each one's first block, and the one after its last.
  std::vector<int64_t> first_blocks{0};  ///< By bucket.
};

}  // namespace phasor
