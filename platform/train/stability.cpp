#include "platform/train/stability.h"

#include <algorithm>

#include "platform/core/log.h"

namespace phasor {
namespace {

/// `max_skips` counts within this many steps.
constexpr int64_t kSkipWindow = 1000;
/// The time constant of the loss's EMA, in steps.
constexpr int64_t kEmaSteps = 20;
/// A spike that lasts this long is rolled back, although every number is finite.
constexpr int64_t kLastingSteps = 100;
constexpr size_t kRememberedSpikes = 64;

}  // namespace

void StabilityOptions::declare(Keys& keys) {
  keys.add("train.max_skips", max_skips,
           "Most steps per 1,000 that are skipped for a NaN or infinite gradient; one more counts "
           "as divergence")
      .known_as({"skip_nan", "max_consecutive_errors", "max_skipped_steps"})
      .between(0, 100)
      .may_change();
  keys.add("train.max_rollbacks", max_rollbacks,
           "Most times that a diverged run resumes from a healthy checkpoint, skipping the data in "
           "between")
      .known_as({"rollback", "rollbacks"})
      .between(0, 1000)
      .may_change();
  keys.add("train.rollback_steps", rollback_steps,
           "A rollback goes back this many steps before the last healthy one")
      .only_if("train.max_rollbacks", [this] { return max_rollbacks > 0; })
      .between(1, 1000000)
      .may_change();
}

// A step's loss is that of the weights before it.
bool StabilityState::vouches_for(int64_t step) const {
  return step <= safe_step && std::ranges::none_of(spikes, [&](const auto& spike) {
           return spike[0] <= step + 1 && step + 1 <= spike[1];
         });
}

// The ceiling never rises, or a loss that blows up gradually would take it along.
void Stability::add_healthy(int64_t step, double loss) {
  const auto weight = 1 / static_cast<double>(std::min(++state_.losses, kEmaSteps));
  state_.mean += weight * (loss - state_.mean);
  state_.deviation += weight * (std::abs(loss - state_.mean) - state_.deviation);
  if (state_.losses == 1) state_.ceiling = loss + (0.25 * std::abs(loss)) + 1;
  if (state_.losses >= kEmaSteps) {
    const double room = (0.25 * std::abs(state_.mean)) + 0.25 + (4 * state_.deviation);
    state_.ceiling = std::min(state_.ceiling, state_.mean + room);
  }
  state_.last_healthy_step = step;
  const int64_t margin = options_.max_rollbacks > 0 ? options_.rollback_steps : 1;
  state_.safe_step = std::max(state_.safe_step, step - margin);
}

void Stability::add_spike(int64_t step) {
  auto& spikes = state_.spikes;
  if (spikes.empty() || spikes.back()[1] < state_.last_healthy_step) spikes.push_back({step, step});
  spikes.back()[1] = step;
  if (spikes.size() > kRememberedSpikes) spikes.erase(spikes.begin());
}

Verdict Stability::after_step(const StepReport& report) {
  if (report.is_skipped()) {
    const int64_t recent = std::ranges::count_if(
        state_.skipped_steps, [&](int64_t step) { return step > report.step - kSkipWindow; });
    if (recent >= options_.max_skips) return Verdict::Diverged;
    state_.skipped_steps.push_back(report.step);
    log::warn("step {}: the gradient is not finite, so the step is skipped ({} of at most {})",
              report.step, recent + 1, options_.max_skips);
  } else if (!std::isfinite(report.loss)) {
    return Verdict::Diverged;
  } else if (state_.losses == 0 || report.loss <= state_.ceiling) {
    add_healthy(report.step, report.loss);
  } else {
    add_spike(report.step);
  }
  return may_roll_back() && report.step - state_.last_healthy_step >= kLastingSteps
             ? Verdict::Diverged
             : Verdict::Continue;
}

bool Stability::is_in_spike(int64_t step) const {
  return step - state_.last_healthy_step >= kEmaSteps;
}

std::optional<Rollback> Stability::rollback_from(int64_t step, int64_t position,
                                                 int64_t global_batch) const {
  if (!may_roll_back()) return std::nullopt;
  const int64_t back_to = std::min(state_.safe_step, step - 1);
  const int64_t samples = (step - back_to) * global_batch;
  return Rollback{step, back_to, position - samples, samples};
}

}  // namespace phasor
