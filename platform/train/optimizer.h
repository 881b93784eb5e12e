#pragma once

#include <map>
#include <string>

#include "platform/config/keys.h"
#include "platform/ops/update/update.h"
#include "platform/parameters/gradients.h"

namespace phasor {

struct OptimizerOptions {
  std::string name = "adamw";
  double lr = 6e-4;
  std::vector<double> betas{0.9, 0.95};
  double eps = 1e-8;
  double weight_decay = 0.1;
  double clip = 1;
  double layer_decay = 1;
  double average = 0;

  void declare(Keys& keys);
};

/// The group of a checkpoint that holds the averaged weights.
inline constexpr const char* kAverageGroup = "average";

/// AdamW or LAMB with gradient clipping, over this rank's part of an allocated store.
class Optimizer {
 public:
  /// `rate_of` gives a parameter's share of the learning rate, from `layer_decay`.
  Optimizer(OptimizerOptions options, ParameterStore& store,
            const std::function<double(const Parameter&, double layer_decay)>& rate_of = {});

  /// Takes step `number`, from 1, at `factor` times the peak rate, and zeroes the gradients.
  /// Returns their norm before clipping, as a scalar on the device. If that is not finite, the
  /// weights and the optimizer's state stay as they are. Collective.
  at::Tensor step(int64_t number, double factor, Gradients& gradients);

  double peak_rate() const { return options_.lr; }

  /// The flat buffers that a checkpoint must hold, by name.
  std::map<std::string, Parts> state() const;

  /// Of those, and of master weights that are not the compute weights.
  uint64_t bytes() const;

  bool averages() const { return !average_.empty(); }
  /// Makes the average equal to the master weights.
  void restart_average() const;
  /// Runs `work` with the averaged weights in the store. If it throws, only the master weights are
  /// put back. Collective.
  void with_average(const std::function<void()>& work) const;

 private:
  ops::UpdateSlices slices(size_t bucket, const Gradients& gradients,
                           const at::Tensor& rates) const;
  /// By parameter, from each block's sums of squares.
  at::Tensor trust_ratios(const at::Tensor& squares) const;

  OptimizerOptions options_;
  ParameterStore& store_;
  Parts mean_;
  Parts variance_;
  Parts average_;
  // These have one entry for each block of 64 elements that this rank owns.
  at::Tensor decays_;
  at::Tensor rates_;
  at::Tensor owners_;                     // The index of the parameter.
  std::vector<int64_t> first_blocks_{0};  // by bucket
  at::Tensor spans_;  // [2, parameters]: each one's first block, and the one after its last
};

}  // namespace phasor
