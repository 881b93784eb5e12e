#include "platform/parameters/parameter.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>

#include "platform/parameters/backward.h"
#include "platform/parameters/store.h"

namespace phasor {
namespace {

thread_local int replays = 0;

}  // namespace

Parameter::Replay::Replay() { ++replays; }
Parameter::Replay::~Replay() { --replays; }

Parameter::Parameter(ParameterSpec spec, size_t index, const ParameterStore& store)
    : spec_(std::move(spec)), padded_shape_(spec_.shape), index_(index), store_(store) {
  if (!padded_shape_.empty()) padded_shape_[0] = round_up(padded_shape_[0], spec_.row_multiple);
}

const at::Tensor& Parameter::value() const {
  if (is_gathered_on_use_ && block_) store_.gathers()->need(*block_);
  return value_;
}

at::Tensor Parameter::use() const {
  announce();
  // ATen's ops save what they read, which must outlast the gathered block.
  const bool copies = is_gathered_on_use_ && at::GradMode::is_enabled();
  if (!wants_gradient()) return copies ? value().clone() : value();
  return with_backward(
      {value_}, [&] { return Forward{{copies ? value().clone() : value().detach()}}; },
      [this](const TensorList& gradients, const TensorList&) {
        deliver([&](at::Tensor& sum, bool overwrite) {
          overwrite ? sum.copy_(gradients[0]) : sum.add_(gradients[0]);
        });
        return TensorList(1);
      })[0];
}

at::Tensor Parameter::detached() const {
  if (!frozen_) store_.await(bucket_);
  return value().detach();
}

bool Parameter::wants_gradient() const { return sink_ != nullptr && at::GradMode::is_enabled(); }

void Parameter::announce() const {
  if (frozen_) return;
  store_.await(bucket_);
  if (wants_gradient() && replays == 0) sink_->announce(*this);
}

void Parameter::deliver(const std::function<void(at::Tensor&)>& add) const {
  if (sink_ == nullptr) return;
  at::Tensor accumulator = sink_->accumulator(*this);
  add(accumulator);
  sink_->delivered(*this);
}

void Parameter::deliver(const std::function<void(at::Tensor&, bool)>& put) const {
  if (sink_ == nullptr) return;
  at::Tensor accumulator = sink_->claim_unwritten(*this);
  const bool overwrite = accumulator.defined();
  if (!overwrite) accumulator = sink_->accumulator(*this);
  put(accumulator, overwrite);
  sink_->delivered(*this);
}

int64_t Parameter::padded_numel() const { return c10::multiply_integers(padded_shape_); }

int64_t Parameter::extent() const { return round_up(padded_numel(), kSliceAlignment); }

at::Tensor Parameter::padded_view(const at::Tensor& flat) const {
  return flat.narrow(0, offset_, padded_numel()).view(padded_shape_);
}

}  // namespace phasor
