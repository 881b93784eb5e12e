#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::cuda {

/// uint8 [bytes] in page-locked host memory. LibTorch's own allocator would round the size up to a
/// power of two, and keep it after the tensor is gone.
at::Tensor pinned_bytes(int64_t bytes);

}  // namespace phasor::cuda
