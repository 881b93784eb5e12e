#include "platform/parameters/backward.h"

#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

namespace phasor {
namespace {

using torch::autograd::AutogradContext;

struct Closure : torch::CustomClassHolder {
  Backward backward;
  std::vector<bool> defined;  // per input
};

struct Call {
  const std::function<Forward()>* forward;
  c10::intrusive_ptr<Closure> closure;
};

struct Fused : torch::autograd::Function<Fused> {
  static TensorList forward(AutogradContext* context, at::TensorList /*inputs*/, Call* call) {
    Forward done = (*call->forward)();
    context->set_materialize_grads(false);
    context->save_for_backward(std::move(done.saved));
    context->saved_data["closure"] = c10::IValue::make_capsule(call->closure);
    return std::move(done.outputs);
  }

  static TensorList backward(AutogradContext* context, const TensorList& gradients) {
    const auto capsule = context->saved_data["closure"].toCapsule();
    const auto& closure = dynamic_cast<const Closure&>(*capsule);
    TensorList all(closure.defined.size());
    if (std::ranges::any_of(gradients, &at::Tensor::defined)) {
      all = closure.backward(gradients, context->get_saved_variables());
    }
    TensorList results;
    for (size_t i = 0; i < closure.defined.size(); ++i) {
      if (closure.defined[i]) results.push_back(all.at(i));
    }
    results.emplace_back();  // for `call`
    return results;
  }
};

}  // namespace

TensorList with_backward(const TensorList& inputs, const std::function<Forward()>& forward,
                         Backward backward) {
  if (!at::GradMode::is_enabled()) return forward().outputs;
  Call call{&forward, c10::make_intrusive<Closure>()};
  call.closure->backward = std::move(backward);
  TensorList defined;
  for (const at::Tensor& input : inputs) {
    call.closure->defined.push_back(input.defined());
    if (input.defined()) defined.push_back(input);
  }
  return Fused::apply(at::TensorList(defined), &call);
}

}  // namespace phasor
