#include <ATen/ATen.h>

#include <catch2/catch_test_macros.hpp>
#include <set>

#include "platform/ops/check/check.h"
#include "platform/ops/kernel/cpu.h"
#include "tests/support/devices.h"

namespace phasor::ops {
namespace {

void check_every_case(at::Device device) {
  std::set<Op> covered;
  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
    for (const Case& op_case : all_cases()) {
      const Comparison result = compare(op_case, device, precision);
      INFO(name_of(result.op) << " " << result.shape << " in " << precision << ": off by "
                              << result.error << " " << result.failure);
      CHECK(result.passed());
      covered.insert(result.op);
    }
  }
  CHECK(covered.size() == kOpNames.size());
}

}  // namespace

TEST_CASE("every CPU kernel matches its reference on every vector unit", "[ops]") {
  const VectorUnit widest = widest_vector_unit();
  for (const VectorUnit unit : {VectorUnit::Baseline, VectorUnit::Avx2, VectorUnit::Avx512}) {
    if (unit > widest) continue;
    vector_unit() = unit;
    INFO("vector unit " << static_cast<int>(unit));
    check_every_case(at::kCPU);
  }
}

TEST_CASE("every CUDA kernel matches its reference", "[ops][gpu]") {
  check_every_case(test::gpu_or_skip());
}

TEST_CASE("a kernel with a wrong gradient falls back to its reference, alone", "[ops]") {
  const Case wrong_backward{Op::Gelu, "made wrong", {}, [](Trial& trial) {
                              const at::Tensor x = trial.activations({8});
                              const at::Tensor nothing = x - x.detach();
                              return TensorList{is_fused(Op::Gelu) ? x + (0.01 * nothing) : x * 1};
                            }};
  verify_kernels({wrong_backward, all_cases().front()}, at::kCPU, at::kFloat, {});
  CHECK_FALSE(is_fused(Op::Gelu));
  CHECK(is_fused(Op::Embedding));
  set_all_fused(true);
}

}  // namespace phasor::ops
