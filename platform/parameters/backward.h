#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace phasor {

using TensorList = std::vector<at::Tensor>;

/// Takes the outputs' gradients and the saved tensors, and returns one gradient per input, or an
/// undefined tensor for none. An output that the loss does not depend on has an undefined gradient.
using Backward = std::function<TensorList(const TensorList& gradients, const TensorList& saved)>;

struct Forward {
  TensorList outputs;
  TensorList saved;
};

/// A `torch.autograd.Function` from two closures. Runs `forward` without autograd, and joins its
/// outputs to the graph as a function of `inputs`, which may be undefined. `backward` must reach
/// tensors through `saved`, which is freed as soon as it has run.
TensorList with_backward(const TensorList& inputs, const std::function<Forward()>& forward,
                         Backward backward);

}  // namespace phasor
