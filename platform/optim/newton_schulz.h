#pragma once

#include <vector>

#include "platform/distributed/collective.h"
#include "platform/parameters/store.h"

namespace phasor {

/// U Vᵀ of the bf16 `matrix` U S Vᵀ, roughly: five quintic Newton-Schulz iterations in bf16, as in
/// `torch.optim.Muon`. They leave the singular values between about 0.7 and 1.2.
at::Tensor newton_schulz(const at::Tensor& matrix);

/// A row-major matrix within a bucket.
struct BucketMatrix {
  size_t bucket = 0;
  int64_t offset = 0, rows = 0, columns = 0;
  double scale = 1;  ///< Multiplies the result.

  int64_t numel() const { return rows * columns; }
};

/// Each of `ParameterSpec::hidden_matrices` in these buckets, the costliest to orthogonalise first.
std::vector<BucketMatrix> hidden_matrices(const ParameterStore& store,
                                          const std::vector<Bucket>& buckets);

/// Replaces each matrix in `parts`, which are sharded like the store, with its `newton_schulz`.
///
/// Ranks take the matrices in turns, one each. A rank receives its matrix from those whose shards
/// hold it and sends the result back, or without sharding broadcasts it. So no rank holds more than
/// one matrix beyond its shard, and the bits do not depend on the ranks. Collective.
void orthogonalize(const std::vector<BucketMatrix>& matrices, const Parts& parts,
                   const ParameterStore& store, Collective& ranks);

/// An estimate of the temporary memory that `orthogonalize` takes on a rank. If `sharded`, `ranks`
/// are those of one group.
uint64_t orthogonalize_bytes(const ParameterStore& store, at::Device device, int ranks,
                             bool sharded);

}  // namespace phasor
