#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/config/keys.h"
#include "platform/parameters/store.h"

namespace phasor {

struct OptimizerOptions {
  std::string name = "adamw";
  double lr = 6e-4;
  std::vector<double> betas{0.9, 0.95};
  double eps = 1e-8;
  double weight_decay = 0.1;
  double clip = 1;

  void declare(Keys& keys);
};

/// AdamW with gradient clipping, over the flat buffers of an allocated store.
class Optimizer {
 public:
  Optimizer(OptimizerOptions options, const ParameterStore& store);

  /// Takes step `number`, from 1, at `factor` times the peak rate, and zeroes `gradient`. Returns
  /// the gradient's norm before clipping, as a scalar on the device.
  at::Tensor step(int64_t number, double factor, const at::Tensor& gradient);

  double peak_rate() const { return options_.lr; }
  /// The flat buffers that a checkpoint must hold, by name.
  std::map<std::string, at::Tensor> state() const;

 private:
  OptimizerOptions options_;
  const ParameterStore& store_;
  at::Tensor mean_;
  at::Tensor variance_;
  at::Tensor decays_;
};

}  // namespace phasor
