#pragma once

#include "encodings/core/stack.h"
#include "platform/parameters/backward.h"

namespace phasor {

/// `checkpoint_activations` for a part of a layer that calls its encodings. `body` gets a pass of
/// its own, which has what the hooks read of `pass`, and whose losses are added to it.
TensorList checkpoint_layer(const TensorList& inputs, Pass& pass, int64_t layer,
                            const EncodingStack& encoding,
                            const std::function<TensorList(const TensorList&, Pass&)>& body);

}  // namespace phasor
