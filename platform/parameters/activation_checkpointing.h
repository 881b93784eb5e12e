#pragma once

#include "platform/parameters/backward.h"

namespace phasor {

/// Activation checkpointing, like `torch.utils.checkpoint`: runs `body`, saves only `inputs`, and
/// runs it again in backward. Inputs may be undefined. `body` must be deterministic, and reach
/// every tensor that needs a gradient through them or through a `Parameter`. Within another
/// checkpoint's body it only runs `body`.
TensorList checkpoint_activations(const TensorList& inputs,
                                  const std::function<TensorList(const TensorList&)>& body);

/// Whether what is saved for backward now stays until the whole pass's backward reaches it. It does
/// not without autograd, or within a checkpoint's body.
bool keeps_activations();

}  // namespace phasor
