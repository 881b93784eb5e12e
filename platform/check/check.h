#pragma once

#include <string>
#include <vector>

#include "platform/check/trial.h"
#include "platform/distributed/communicator.h"

/// The one harness that compares each fused op with its reference, forward and backward.
namespace phasor::ops {

struct Comparison {
  Op op;
  std::string shape;
  /// The largest difference in any output or gradient, relative to that tensor's largest value.
  double error = 0;
  double tolerance = 0;
  std::string failure;  ///< What was thrown, if anything.

  bool passed() const { return failure.empty() && error <= tolerance; }
};

/// max |found - expected| / max |expected|. Infinite for NaN.
double relative_error(const at::Tensor& found, const at::Tensor& expected);

Comparison compare(const Case& op_case, at::Device device, at::ScalarType precision);

/// Runs the cases. An op that fails one on any rank falls back to its reference on all, with a
/// warning. Collective.
void verify_kernels(const std::vector<Case>& cases, at::Device device, at::ScalarType precision,
                    const Communicator& ranks);

}  // namespace phasor::ops
