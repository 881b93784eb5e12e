#pragma once

#include "platform/ops/projection/projection.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {

/// A kernel's source and destination, which may be the same memory. It transforms queries and keys,
/// and copies the values if they are defined. Every head is aligned.
struct Move {
  QueryKeyValue from, to;
};

/// The forward and backward kernels of a transform of queries and keys.
struct HeadChange {
  TensorList inputs;  ///< What else it depends on.
  /// Returns what backward needs.
  std::function<TensorList(const Move&)> forward;
  /// Transforms the gradients, and returns those of `inputs`. `changed` is forward's result.
  std::function<TensorList(const Move&, const QueryKey& changed, const TensorList& saved)> backward;
};

QueryKey apply(const HeadChange& change, const QueryKey& input);

/// Backward concatenates the three gradients in the same pass.
QueryKeyValue apply_in_place(const HeadChange& change, const Projection& projection);

/// Views, without autograd.
QueryKeyValue parts_of(const Projection& projection);

}  // namespace phasor::ops
