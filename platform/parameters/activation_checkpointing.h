#pragma once

#include "platform/parameters/backward.h"

namespace phasor {

/// Activation checkpointing, like `torch.utils.checkpoint`: runs `body`, saves only `inputs`, and
/// runs it again in backward. Inputs may be undefined. `body` must be deterministic, and reach
/// every tensor that needs a gradient through them or through a `Parameter`.
TensorList checkpoint_activations(const TensorList& inputs,
                                  const std::function<TensorList(const TensorList&)>& body);

}  // namespace phasor
