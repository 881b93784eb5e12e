#include "platform/ops/linear/matmul.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/cpu.h"
#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/linear/kernel.h"
#include "platform/profile/span.h"

namespace phasor::ops {
namespace {

/// With fewer rows, MKL is faster than packing the right operand.
constexpr int64_t kFewestRows = 12;

bool suits_dot_products(const at::Tensor& left, const at::Tensor& right) {
  // Each dot product ends with a sum across lanes, which only a long one makes up for.
  constexpr int64_t kLongDepth = 256;
  return left.size(0) <= (left.size(1) >= kLongDepth ? kFewRows : kFewestRows - 1) &&
         left.stride(1) == 1 && right.stride(0) == 1;
}

bool suits_matmul_kernel(const at::Tensor& left, const at::Tensor& right) {
  const auto is_plain = [&](const at::Tensor& matrix) {
    return matrix.scalar_type() == left.scalar_type() && matrix.numel() > 0 &&
           (matrix.stride(0) == 1 || matrix.stride(1) == 1);
  };
  if (!left.is_cpu() || !is_fused(Op::Matmul) || !is_kernel_type(left) || !is_plain(left) ||
      !is_plain(right) || left.size(1) != right.size(0))
    return false;
  // Without instructions for bf16, LibTorch multiplies it dozens of times slower than fp32.
  if (left.scalar_type() == at::kBFloat16) return !has_matrix_unit();
  return uses_matmul_kernel() && (left.size(0) >= kFewestRows || suits_dot_products(left, right));
}

template <class T, class Result>
void multiply_as(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
                 const at::Tensor& addend) {
  const auto matrix = [](const at::Tensor& tensor) {
    return Matrix<T>{pointer<T>(tensor), tensor.stride(0), tensor.stride(1)};
  };
  const MatmulArguments<T, Result> arguments{
      matrix(left),
      matrix(right),
      pointer<Result>(result),
      result.size(1),
      {pointer<float>(addend), addend.is_same(result) ? result.size(1) : 0},
      left.size(0),
      right.size(1),
      left.size(1)};
  suits_dot_products(left, right) ? run_as_dot_products(arguments) : run_cpu(arguments);
}

/// `addend` is undefined, or in fp32 a row or the result.
void multiply_into(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
                   const at::Tensor& addend) {
  const auto multiply = left.scalar_type() == at::kFloat     ? multiply_as<float, float>
                        : result.scalar_type() == at::kFloat ? multiply_as<BFloat16, float>
                                                             : multiply_as<BFloat16, BFloat16>;
  multiply(result, left, right, addend);
}

}  // namespace

bool& uses_matmul_kernel() {
#ifdef __x86_64__
  // On AMD, MKL uses only AVX2 and is not tuned.
  static bool uses = __builtin_cpu_is("amd") && widest_vector_unit() != VectorUnit::Baseline;
#else
  static bool uses = false;
#endif
  return uses;
}

at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
  const profile::Span span(left, right);
  if (!suits_matmul_kernel(left, right))
    return bias.defined() ? at::addmm(bias, left, right) : left.mm(right);
  TORCH_CHECK(!bias.defined() ||
                  (bias.numel() == right.size(1) && bias.scalar_type() == left.scalar_type()),
              "matmul: expected a bias like a row");
  at::Tensor result = at::empty({left.size(0), right.size(1)}, left.options());
  multiply_into(result, left, right, bias.defined() ? dense(bias.to(at::kFloat)) : bias);
  return result;
}

void write_matmul(at::Tensor& result, const at::Tensor& left, const at::Tensor& right) {
  const profile::Span span(left, right);
  if (suits_matmul_kernel(left, right)) {
    multiply_into(result, left, right, {});
  } else {
    at::mm_out(result, left, right);
  }
}

void add_matmul(at::Tensor& sum, const at::Tensor& left, const at::Tensor& right, bool overwrite) {
  const profile::Span span(left, right,
                           overwrite ? profile::Result::Written : profile::Result::Accumulated);
  // A CPU's BLAS does not promise the same bits for beta = 0 as for a sum of zeros.
  const auto prepare_beta = [&] {
    if (overwrite && is_fused(Op::Matmul) && uses_cuda_kernels(sum.device())) return 0;
    if (overwrite) sum.zero_();
    return 1;
  };
  if (left.is_cuda() && left.scalar_type() != at::kFloat) {
    at::addmm_out(sum, sum, left, right, at::kFloat, prepare_beta());
    return;
  }
  if (suits_matmul_kernel(left, right) && sum.is_contiguous()) {
    multiply_into(sum, left, right, overwrite ? at::Tensor() : sum);
  } else {
    sum.addmm_(left.to(at::kFloat), right.to(at::kFloat), prepare_beta());
  }
}

}  // namespace phasor::ops
