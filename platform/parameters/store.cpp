#include "platform/parameters/store.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>

namespace phasor {

const Parameter& ParameterStore::add(ParameterSpec spec) {
  TORCH_CHECK(!master_.defined(), "parameter ", spec.name, " is declared after allocation");
  for (const Parameter& other : parameters_) {
    TORCH_CHECK(other.spec().name != spec.name, "parameter ", spec.name, " is declared twice");
  }
  const Parameter& parameter = parameters_.emplace_back(std::move(spec), parameters_.size(), used_);
  used_ += parameter.extent();
  return parameter;
}

void ParameterStore::allocate(at::Device device, at::ScalarType precision) {
  master_ = at::zeros({extent()}, at::device(device).dtype(at::kFloat));
  compute_ = master_.to(precision);
  for (Parameter& parameter : parameters_) {
    // variable_data gives a leaf of its own, which later writes to the buffer do not invalidate.
    parameter.value_ =
        parameter.padded_view(parameter.spec().fp32 ? master_ : compute_).variable_data();
  }
}

void ParameterStore::initialize(uint64_t seed) {
  const RandomKey key = RandomKey(seed).with("weights");
  for (const Parameter& parameter : parameters_) {
    const ParameterSpec& spec = parameter.spec();
    parameter.view(master_).copy_(spec.initializer(spec.shape, key.with(spec.name)));
  }
  refresh_compute_weights();
}

void ParameterStore::refresh_compute_weights() {
  if (!compute_.is_same(master_)) compute_.copy_(master_);
}

void ParameterStore::connect(GradientSink* sink) {
  for (Parameter& parameter : parameters_) {
    parameter.sink_ = sink;
    parameter.value_.set_requires_grad(sink != nullptr);
  }
}

int64_t ParameterStore::count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) {
    total += c10::multiply_integers(parameter.spec().shape);
  }
  return total;
}

int64_t ParameterStore::extent() const { return round_up(used_, kBufferAlignment); }

NamedTensors ParameterStore::views(const at::Tensor& flat) const {
  NamedTensors named;
  for (const Parameter& parameter : parameters_) {
    named[parameter.spec().name] = parameter.view(flat);
  }
  return named;
}

}  // namespace phasor
