#pragma once

#include <deque>

#include "platform/core/named_tensors.h"
#include "platform/parameters/parameter.h"

namespace phasor {

/// All parameters of a model, in flat buffers: fp32 master weights, and compute weights, which in
/// fp32 are the same buffer. Declare parameters in the order of their use, then `allocate`.
class ParameterStore {
 public:
  ParameterStore() = default;
  ParameterStore(const ParameterStore&) = delete;
  ParameterStore& operator=(const ParameterStore&) = delete;

  /// The reference lasts as long as the store.
  const Parameter& add(ParameterSpec spec);

  /// Makes the buffers, filled with zeros.
  void allocate(at::Device device, at::ScalarType precision);
  /// Gives each parameter first values that depend only on the seed and its name.
  void initialize(uint64_t seed);
  /// Call after writing to the master weights.
  void refresh_compute_weights();
  /// Gradients go to `sink` from now on; null stops them.
  void connect(GradientSink* sink);

  const std::deque<Parameter>& all() const { return parameters_; }
  /// Trained numbers, without padding.
  int64_t count() const;
  /// The length of each flat buffer.
  int64_t extent() const;
  const at::Tensor& master() const { return master_; }
  const at::Tensor& compute() const { return compute_; }
  /// Each parameter's part of a flat buffer, by name.
  NamedTensors views(const at::Tensor& flat) const;

 private:
  std::deque<Parameter> parameters_;
  int64_t used_ = 0;
  at::Tensor master_;
  at::Tensor compute_;
};

/// The length of a flat buffer is a multiple of this.
inline constexpr int64_t kBufferAlignment = 4096;

}  // namespace phasor
