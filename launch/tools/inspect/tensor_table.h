#pragma once

#include "platform/core/json.h"

namespace phasor {

/// The `tensors` of `describe_path`, for people. Unless `in_full`, it leaves out a checkpoint's
/// groups other than the model, and tensors that differ only in their layer's number share a row.
std::string tensor_table(const Json& tensors, bool in_full);

}  // namespace phasor
