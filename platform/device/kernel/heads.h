#pragma once

#include "platform/core/element.h"

namespace phasor::ops {

/// A strided view [batch, tokens, heads, channels] whose channels are contiguous.
struct Heads {
  void* data;
  int64_t batch_stride, token_stride, head_stride;

  template <class T>
  PHASOR_SHARED T* at(int64_t batch, int64_t token, int64_t head) const {
    return static_cast<T*>(data) + (batch * batch_stride) + (token * token_stride) +
           (head * head_stride);
  }
};

}  // namespace phasor::ops
