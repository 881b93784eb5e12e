#include "platform/profile/kinds.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <c10/util/Type.h>

namespace phasor::profile {
namespace {

/// How the names of kernels and ATen ops start. Any other is in `Part::OtherOps`, unless a span
/// around it says more.
constexpr std::pair<std::string_view, Part> kPartsByPrefix[] = {
    {"Attention", Part::Attention},
    {"aten::scaled_dot_product_attention", Part::Attention},
    {"Deformable", Part::Attention},
    {"aten::conv", Part::Matmuls},
    {"aten::group_norm", Part::Norms},
    {"aten::native_group_norm", Part::Norms},
    {"aten::batch_norm", Part::Norms},
    {"aten::native_batch_norm", Part::Norms},
    {"Norm", Part::Norms},
    {"aten::layer_norm", Part::Norms},
    {"aten::rms_norm", Part::Norms},
    {"Gelu", Part::Activations},
    {"SwiGlu", Part::Activations},
    {"aten::gelu", Part::Activations},
    {"aten::silu", Part::Activations},
    {"SoftmaxLoss", Part::Loss},
    {"aten::cross_entropy_loss", Part::Loss}};

constexpr std::pair<std::string_view, size_t> kLeftOperands[] = {
    {"aten::mm", 0},     {"aten::bmm", 0},     {"aten::addmm", 1},
    {"aten::addmm_", 1}, {"aten::baddbmm", 1}, {"aten::baddbmm_", 1}};

/// Unlike the node's own record, this one also covers summing its gradients to their shapes.
constexpr std::string_view kNodePrefix = "autograd::engine::evaluate_function: ";

Kind op_named(std::string_view name, Names& names) {
  Kind kind{*names.emplace(name).first, Kind::Role::Op, Part::OtherOps};
  for (const auto& [prefix, part] : kPartsByPrefix) {
    if (name.starts_with(prefix)) kind.part = part;
  }
  return kind;
}

/// By their schemas, `to`, `reshape` and `contiguous` are views. A copy shows as a nested op.
bool is_view(const c10::FunctionSchema& schema) {
  const c10::AliasInfo* alias =
      schema.returns().empty() ? nullptr : schema.returns().front().alias_info();
  return (alias != nullptr && !alias->isWrite()) || schema.name() == "aten::_unsafe_view";
}

}  // namespace

Kind kind_of(const std::type_info& arguments, Names& names) {
  const std::string type = c10::demangle(arguments.name());
  const std::string qualified = type.substr(0, std::min(type.find("Arguments"), type.find('<')));
  return op_named(qualified.substr(qualified.rfind(':') + 1), names);
}

Kind kind_of(const at::RecordFunction& function, Names& names) {
  std::string_view name = function.name();
  if (name.starts_with(kNodePrefix)) {
    name.remove_prefix(kNodePrefix.size());
    if (name.ends_with("::Fused>")) name = "FusedBackward";
    return {*names.emplace(name).first, Kind::Role::Node};
  }
  for (const auto& [matmul, left] : kLeftOperands) {
    if (name == matmul) return {matmul, Kind::Role::Matmul, Part::Matmuls, left};
  }
  const auto schema = function.operator_schema();
  return !schema || is_view(*schema) || name.starts_with("aten::empty") ? Kind{}
                                                                        : op_named(name, names);
}

MatmulShape shape_of(const at::Tensor& left, const at::Tensor& right, Result result) {
  const auto by_columns = [](const at::Tensor& matrix) {
    return matrix.stride(-2) == 1 && matrix.stride(-1) > 1;
  };
  return {.m = left.size(-2),
          .n = right.size(-1),
          .k = left.size(-1),
          .batch = left.dim() > 2 ? left.size(0) : 1,
          .left_transposed = by_columns(left),
          .right_transposed = by_columns(right),
          .accumulates = result == Result::Accumulated,
          .type = left.scalar_type()};
}

}  // namespace phasor::profile
