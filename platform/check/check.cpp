#include "platform/check/check.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor::ops {

double relative_error(const at::Tensor& found, const at::Tensor& expected) {
  const at::Tensor truth = expected.detach().cpu().to(at::kDouble);
  const auto error = (found.detach().cpu().to(at::kDouble) - truth).abs().max().item<double>();
  return std::isnan(error) ? INFINITY : error / std::max(truth.abs().max().item<double>(), 1e-30);
}

Comparison compare(const Case& op_case, at::Device device, at::ScalarType precision) {
  // A bf16 result may land on either neighbour, and a reference rounds more often than its kernel.
  Comparison result{op_case.op, op_case.shape, 0, precision == at::kFloat ? 2e-5 : 2e-2};
  const at::AutoGradMode differentiate(true);
  const bool was_fused = is_fused(op_case.op);
  at::Context& context = at::globalContext();
  const bool was_repeatable = context.deterministicAlgorithms();
  const auto run = [&](bool fused) {
    set_fused(op_case.op, fused);
    // LibTorch would refuse some references, whose last bits do not matter here.
    context.setDeterministicAlgorithms(fused && was_repeatable, /*warn_only=*/false);
    return Trial(device, precision).run(op_case.parameters, op_case.run);
  };
  try {
    const TensorList expected = run(false);
    const TensorList found = run(true);
    for (size_t i = 0; i < expected.size(); ++i) {
      const at::Tensor& own = found.at(i);
      const bool is_alike =
          own.defined() && own.sizes() == expected[i].sizes() && own.dtype() == expected[i].dtype();
      result.error = is_alike ? std::max(result.error, relative_error(own, expected[i])) : INFINITY;
    }
  } catch (const std::exception& error) {
    result.failure = phasor::split(error.what(), '\n').front();
  }
  set_fused(op_case.op, was_fused);
  context.setDeterministicAlgorithms(was_repeatable, /*warn_only=*/false);
  return result;
}

void verify_kernels(const std::vector<Case>& cases, at::Device device, at::ScalarType precision,
                    const Communicator& ranks) {
  for (const Case& op_case : cases) {
    if (!is_fused(op_case.op)) continue;
    const Comparison result = compare(op_case, device, precision);
    std::string problem = result.failure;
    if (problem.empty() && !result.passed()) {
      problem = fmt::format("off by {:.1e}, over {:.0e}", result.error, result.tolerance);
    }
    const std::vector<std::string> problems = ranks.all_gather(problem);
    const auto first = std::ranges::find_if_not(problems, &std::string::empty);
    if (first == problems.end()) continue;
    set_fused(op_case.op, false);
    log::warn(
        "KERNEL MISMATCH: {} ({}) on rank {}: {}. Its slower reference runs instead. Please report "
        "this, with the GPU's name and the output of `phasor --version`",
        name_of(op_case.op), op_case.shape, first - problems.begin(), *first);
  }
}

}  // namespace phasor::ops
