#pragma once

#include <memory>
#include <vector>

#include "platform/comm/collective.h"
#include "platform/parameters/store.h"

namespace phasor {

/// The sink of data-parallel training: one flat fp32 buffer, summed over the ranks in buckets
/// while the step's last backward pass still runs.
///
/// Every rank sums every bucket once per step, last bucket first, whatever it computed.
class Gradients final : public GradientSink {
 public:
  static constexpr int64_t kBucketElements = int64_t{6} << 20;

  /// Connects itself to an allocated store.
  Gradients(ParameterStore& store, std::unique_ptr<Collective> collective,
            int64_t bucket_elements = kBucketElements);
  Gradients(const Gradients&) = delete;
  Gradients& operator=(const Gradients&) = delete;
  ~Gradients() override;

  /// Call between the step's last forward pass and its backward pass.
  void begin_last_backward();
  /// Ends the step. Work issued afterwards sees the sum over all ranks.
  void finish();

  const at::Tensor& flat() const { return flat_; }

  void announce(const Parameter& parameter) override;
  at::Tensor accumulator(const Parameter& parameter) override;
  void delivered(const Parameter& parameter) override;

 private:
  struct Bucket {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t open_uses = 0;
  };

  void start_ready_buckets();

  ParameterStore& store_;
  std::unique_ptr<Collective> collective_;
  at::Tensor flat_;
  std::vector<at::Tensor> accumulators_;  // by parameter
  std::vector<size_t> bucket_of_;         // by parameter
  std::vector<Bucket> buckets_;           // in the order of summing
  size_t started_ = 0;
  bool summing_ = false;
};

}  // namespace phasor
