#pragma once

#include "platform/parameters/backward.h"

namespace phasor {

/// Runs `body` and keeps only `inputs` for backward, which runs it again (activation
/// checkpointing). Inputs may be undefined. `body` must reach every tensor that wants a gradient
/// through them or through a `Parameter`, and give the same result each time.
TensorList checkpoint_activations(const TensorList& inputs,
                                  const std::function<TensorList(const TensorList&)>& body);

}  // namespace phasor
