#pragma once

#include <ATen/record_function.h>

#include "platform/profile/recording.h"

namespace phasor::profile {

/// How the profiler classifies a kernel, an ATen op or an autograd node.
struct Kind {
  enum class Role : uint8_t { Ignored, Op, Matmul, Node };

  std::string_view name;  ///< Kept in `names`.
  Role role = Role::Ignored;
  Part part = Part::Host;
  size_t left_operand = 0;  ///< Its place among a matmul's inputs. The right one follows.
};

/// Takes the type of the kernel's arguments.
Kind kind_of(const std::type_info& arguments, Names& names);

/// Views and allocations are ignored, which makes them host time.
Kind kind_of(const at::RecordFunction& function, Names& names);

MatmulShape shape_of(const at::Tensor& left, const at::Tensor& right, Result result);

}  // namespace phasor::profile
