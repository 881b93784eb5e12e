#pragma once

#include <ATen/core/Tensor.h>

namespace phasor {

/// Frees a tensor's memory, although views of it live on, for example in an autograd graph. None
/// may be read until `restore_memory`.
inline void release_memory(const at::Tensor& tensor) {
  tensor.storage().set_data_ptr_noswap(c10::DataPtr(nullptr, tensor.device()));
}

/// Gives the tensor and all its views new, uninitialised memory.
inline void restore_memory(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  storage.set_data_ptr_noswap(storage.allocator()->allocate(storage.nbytes()));
}

}  // namespace phasor
