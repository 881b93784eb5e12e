#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/config/keys.h"
#include "platform/parameters/gradients.h"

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

/// AdamW with gradient clipping, over this rank's part of an allocated store.
class Optimizer {
 public:
  Optimizer(OptimizerOptions options, ParameterStore& store);

  /// Takes step `number`, from 1, at `factor` times the peak rate, and zeroes the gradients.
  /// Returns their norm before clipping, as a scalar on the device. Collective.
  at::Tensor step(int64_t number, double factor, Gradients& gradients);

  double peak_rate() const { return options_.lr; }
  /// The flat buffers that a checkpoint must hold, by name.
  std::map<std::string, Parts> state() const;
  /// Of the moments, and of master weights that are not the compute weights.
  uint64_t bytes() const;

 private:
  OptimizerOptions options_;
  ParameterStore& store_;
  Parts mean_;
  Parts variance_;
  Parts decays_;  // one flag per 64 elements
};

}  // namespace phasor
