#include "platform/parameters/gradients.h"

#include <ATen/ATen.h>

namespace phasor {

Gradients::Gradients(ParameterStore& store, std::unique_ptr<Collective> collective,
                     int64_t bucket_elements)
    : store_(store),
      collective_(std::move(collective)),
      flat_(at::zeros_like(store.master())),
      accumulators_(store.all().size()),
      bucket_of_(store.all().size()) {
  for (size_t i = store.all().size(); i-- > 0;) {
    const Parameter& parameter = store.all()[i];
    // A large parameter, such as the embedding that backward reaches last, holds up no others.
    if (buckets_.empty() || buckets_.back().end - parameter.offset() > bucket_elements) {
      buckets_.push_back({.end = parameter.offset() + parameter.extent()});
    }
    buckets_.back().begin = parameter.offset();
    bucket_of_[i] = buckets_.size() - 1;
    accumulators_[i] = parameter.padded_view(flat_);
  }
  store_.connect(this);
}

Gradients::~Gradients() { store_.connect(nullptr); }

void Gradients::announce(const Parameter& parameter) {
  ++buckets_[bucket_of_[parameter.index()]].open_uses;
}

at::Tensor Gradients::accumulator(const Parameter& parameter) {
  TORCH_CHECK(bucket_of_[parameter.index()] >= started_, "the gradient of ", parameter.spec().name,
              " came unannounced, after its bucket was summed");
  return accumulators_[parameter.index()];
}

void Gradients::delivered(const Parameter& parameter) {
  --buckets_[bucket_of_[parameter.index()]].open_uses;
  if (summing_) start_ready_buckets();
}

void Gradients::begin_last_backward() {
  summing_ = true;
  start_ready_buckets();
}

void Gradients::start_ready_buckets() {
  for (; started_ < buckets_.size() && buckets_[started_].open_uses == 0; ++started_) {
    collective_->start_sum(flat_.slice(0, buckets_[started_].begin, buckets_[started_].end));
  }
}

void Gradients::finish() {
  // A use that the loss does not depend on never delivers.
  for (Bucket& bucket : buckets_) bucket.open_uses = 0;
  start_ready_buckets();
  collective_->wait();
  started_ = 0;
  summing_ = false;
}

}  // namespace phasor
