#pragma once

#include <map>
#include <string>

#include "platform/config/keys.h"
#include "platform/optim/update_rule.h"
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
  double ema_decay = 0;

  void declare(Keys& keys);
};

/// The group of a checkpoint that holds the EMA of the weights.
inline constexpr const char* kEmaGroup = "average";

/// An update rule with gradient clipping and an EMA, over this rank's shard of an allocated store.
class Optimizer {
 public:
  Optimizer(OptimizerOptions options, ParameterStore& store,
            const std::vector<ParameterGroup>& groups);
  Optimizer(OptimizerOptions options, ParameterStore& store)
      : Optimizer(std::move(options), store, group_parameters(store)) {}
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  /// Takes step `number`, from 1, at `factor` times the peak learning rate, and zeroes the
  /// gradients. Returns their norm before clipping, as a scalar on the device. If that is not
  /// finite, the weights and the optimizer's state stay as they are. Collective.
  at::Tensor step(int64_t number, double factor, Gradients& gradients);

  double peak_learning_rate() const { return options_.lr; }

  /// The flat buffers that a checkpoint must hold, by name.
  std::map<std::string, Parts> state() const;

  /// The size of that state, plus the master weights if they are a separate copy.
  uint64_t bytes() const;

  bool has_ema() const { return !ema_.empty(); }
  /// Makes the EMA equal to the master weights.
  void reset_ema() const;
  /// Runs `work` with the EMA weights in the store. If it throws, only the master weights are
  /// put back. Collective.
  void with_ema(const std::function<void()>& work) const;

 private:
  OptimizerOptions options_;
  ParameterStore& store_;
  ParameterBlocks blocks_;
  std::unique_ptr<UpdateRule> rule_;
  Parts ema_;
};

}  // namespace phasor
