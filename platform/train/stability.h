#pragma once

#include <array>
#include <optional>
#include <vector>

#include "platform/config/keys.h"
#include "platform/core/json.h"
#include "platform/train/observer.h"

namespace phasor {

struct StabilityOptions {
  int64_t max_skips = 5;
  int64_t max_rollbacks = 0;
  int64_t rollback_steps = 100;

  void declare(Keys& keys);
};

/// The run diverged at `step`, and resumed from the state after step `back_to`. The loader skips
/// `samples` samples at `position`: those of the steps between the two.
struct Rollback {
  int64_t step = 0;
  int64_t back_to = 0;
  int64_t position = 0;
  int64_t samples = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rollback, step, back_to, position, samples)

/// Checkpoints hold this, so a resumed run makes the same decisions as an uninterrupted one.
struct StabilityState {
  /// The last step whose gradient was finite and whose loss was no spike.
  int64_t last_healthy_step = 0;
  /// The state after this step is known to be healthy, since training went on well from it.
  int64_t safe_step = 0;
  /// Of the healthy steps' losses: their number, EMA, mean absolute deviation, and upper limit.
  int64_t losses = 0;
  double mean = 0;
  double deviation = 0;
  double ceiling = 0;
  /// The first and last step of each recent spike: consecutive losses above the ceiling.
  std::vector<std::array<int64_t, 2>> spikes;
  std::vector<int64_t> skipped_steps;
  std::vector<Rollback> rollbacks;

  /// Whether the weights after this step are known to be healthy.
  bool vouches_for(int64_t step) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StabilityState, last_healthy_step, safe_step, losses, mean,
                                   deviation, ceiling, spikes, skipped_steps, rollbacks)

/// Detects loss spikes and divergence. It reads only values that are equal on all ranks.
class Stability final : public StepObserver {
 public:
  Stability(StabilityOptions options, StabilityState state)
      : options_(options), state_(std::move(state)) {}

  Verdict after_step(const StepReport& report) override;

  const StabilityState& state() const { return state_; }
  /// Whether the loss has been above its ceiling for longer than noise explains.
  bool is_in_spike(int64_t step) const;
  /// Where to go on after diverging at this step; nothing if no rollback is left.
  std::optional<Rollback> rollback_from(int64_t step, int64_t position, int64_t global_batch) const;

 private:
  bool may_roll_back() const { return std::ssize(state_.rollbacks) < options_.max_rollbacks; }
  void add_healthy(int64_t step, double loss);
  void add_spike(int64_t step);

  StabilityOptions options_;
  StabilityState state_;
};

}  // namespace phasor
