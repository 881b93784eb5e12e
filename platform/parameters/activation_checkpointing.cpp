#include "platform/parameters/activation_checkpointing.h"

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include "platform/parameters/parameter.h"

namespace phasor {
namespace {

thread_local bool in_checkpoint = false;

TensorList run_within(const std::function<TensorList(const TensorList&)>& body,
                      const TensorList& inputs) {
  in_checkpoint = true;
  const auto leave = c10::make_scope_exit([] { in_checkpoint = false; });
  return body(inputs);
}

TensorList as_leaves(TensorList tensors) {
  for (at::Tensor& tensor : tensors) {
    if (tensor.defined()) tensor = tensor.detach().requires_grad_();
  }
  return tensors;
}

}  // namespace

bool keeps_activations() { return at::GradMode::is_enabled() && !in_checkpoint; }

TensorList checkpoint_activations(const TensorList& inputs,
                                  const std::function<TensorList(const TensorList&)>& body) {
  if (!keeps_activations()) return body(inputs);
  const auto forward = [&] {
    // With autograd, so that parameters announce their uses and ops choose the same kernels.
    const at::AutoGradMode differentiate(true);
    TensorList outputs = run_within(body, as_leaves(inputs));
    for (at::Tensor& output : outputs) output = output.variable_data();
    return Forward{outputs, inputs};
  };
  const auto backward = [body](const TensorList& gradients, const TensorList& saved) {
    const at::AutoGradMode differentiate(true);
    TensorList leaves = as_leaves(saved);
    TensorList roots;
    TensorList seeds;
    {
      const Parameter::Replay already_announced;
      const TensorList outputs = run_within(body, leaves);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (!gradients[i].defined() || !outputs[i].requires_grad()) continue;
        roots.push_back(outputs[i]);
        seeds.push_back(gradients[i]);
      }
    }
    if (!roots.empty()) torch::autograd::backward(roots, seeds);
    for (at::Tensor& leaf : leaves) {
      if (leaf.defined()) leaf = at::Tensor(leaf.grad());
    }
    leaves.emplace_back();  // for the anchor
    return leaves;
  };
  // After frozen embeddings no input wants a gradient, though the body's parameters may.
  TensorList anchored = inputs;
  anchored.push_back(at::empty({0}).requires_grad_());
  return with_backward(anchored, forward, backward);
}

}  // namespace phasor
