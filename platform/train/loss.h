#pragma once

#include <map>
#include <string>

#include "platform/distributed/communicator.h"
#include "platform/parameters/backward.h"

namespace phasor {

/// One term of a loss: a sum over the global batch, divided by the sum of `Batch::counts[count]`.
struct LossTerm {
  std::string name;
  std::string count;
};

/// Sums one step's loss over a rank's micro-batches. Each term is divided by its global count,
/// which is known in advance, so gradient accumulation is exact however the batch is split.
class Loss {
 public:
  /// Takes each term's global count, by the term's name.
  explicit Loss(std::map<std::string, int64_t> counts) : counts_(std::move(counts)) {}

  const std::map<std::string, int64_t>& counts() const { return counts_; }
  /// One over the term's global count. A count of 0 stands for 1, since a detector also learns from
  /// a batch without objects.
  double scale(const std::string& term) const;

  /// Adds a scalar sum, for autograd to differentiate.
  void add(const std::string& term, const at::Tensor& sum);
  /// Adds a scalar sum whose gradient with respect to `input`, times `scale(term)`, is known.
  void add(const std::string& term, const at::Tensor& sum, const at::Tensor& input,
           const at::Tensor& gradient);
  /// Adds copies of another loss's sums, and nothing to differentiate.
  void add_sums(const Loss& other);

  /// Differentiates what was added since the last call.
  void backward();

  /// Every sum that was added, term by term, as one float64 vector on their device.
  at::Tensor sums(at::Device device) const;
  /// Each term's mean over the global batch, from `sums` in host memory. Micro-batches are added in
  /// fixed point, so their order changes no bit; a term beyond 2^40 counts as NaN. Collective.
  std::map<std::string, double> means(const at::Tensor& sums, const Communicator& ranks) const;

 private:
  std::map<std::string, int64_t> counts_;
  std::map<std::string, TensorList> sums_;  // one per micro-batch
  TensorList roots_;
  TensorList seeds_;
};

}  // namespace phasor
