#include "platform/optim/schedule.h"

#include <cmath>
#include <numbers>

namespace phasor {

void Schedule::declare(Keys& keys) {
  keys.add("schedule.name", name,
           "Learning rate schedule after the warm-up; drop is a single step decay")
      .known_as({"scheduler", "lr_scheduler", "lr_scheduler_type", "lr_decay_style"})
      .one_of({"cosine", "linear", "constant", "drop"});
  keys.add("schedule.power", power,
           "linear: exponent of the polynomial decay, (1 - progress)^power")
      .only_if(R"(schedule.name = "linear")", [this] { return name == "linear"; })
      .between(0.01, 100);
  keys.add("schedule.drop_at", drop_at,
           "drop: fraction of all steps after which the learning rate drops to its final value")
      .only_if(R"(schedule.name = "drop")", [this] { return name == "drop"; })
      .between(0, 1);
  keys.add("schedule.warmup_steps", warmup_steps,
           "Steps of linear warm-up to optimizer.lr; 2000 if no key sets a warm-up")
      .known_as({"warmup", "warmup_iters", "lr_warmup_iters", "num_warmup_steps"})
      .at_least(0);
  keys.add("schedule.warmup_epochs", warmup_epochs, "Linear warm-up in epochs, instead of steps")
      .between(0, 1000000);
  keys.add("schedule.warmup_fraction", warmup_fraction,
           "Warm-up as a fraction of all steps, capped by warmup_steps; 0 if only another is set")
      .known_as({"warmup_ratio", "lr_warmup_fraction", "pct_start"})
      .between(0, 1);
  keys.add("schedule.initial_fraction", initial_fraction,
           "Learning rate at the start of the warm-up, as a fraction of optimizer.lr")
      .known_as({"warmup_lr", "start_factor"})
      .only_if("schedule.warmup_steps, warmup_epochs or warmup_fraction",
               [this] { return warms_up(); })
      .between(0, 1);
  keys.add("schedule.final_fraction", final_fraction,
           "Minimum learning rate, at the last step, as a fraction of optimizer.lr")
      .known_as({"min_lr", "lr_min", "eta_min", "min_lr_ratio", "end_lr"})
      .only_if(R"(a schedule.name other than "constant")", [this] { return name != "constant"; })
      .between(0, 1);
}

double Schedule::decayed(Handover from, int64_t step, int64_t total_steps) const {
  const double done =
      static_cast<double>(step - from.step) / static_cast<double>(total_steps - from.step);
  const double left =
      name == "linear" ? std::pow(1 - done, power) : (1 + std::cos(std::numbers::pi * done)) / 2;
  return final_fraction + ((from.factor - final_fraction) * left);
}

double Schedule::from_start(int64_t step, int64_t total_steps) const {
  if (step <= warmup_steps && warmup_steps > 0) {
    const double risen = static_cast<double>(step) / static_cast<double>(warmup_steps);
    return initial_fraction + ((1 - initial_fraction) * risen);
  }
  if (name == "constant") return 1;
  if (name == "drop")
    return step > std::llround(drop_at * static_cast<double>(total_steps)) ? final_fraction : 1;
  return decayed({warmup_steps, 1}, step, total_steps);
}

double Schedule::factor(int64_t step, int64_t total_steps) const {
  const double plain = from_start(step, total_steps);
  if (!handover) return plain;
  const auto [start, standing] = *handover;
  const auto risen = [&](double target, int64_t steps) {
    const int64_t taken = step - start;
    return taken >= steps ? target
                          : std::lerp(standing, target,
                                      static_cast<double>(taken) / static_cast<double>(steps));
  };
  if (start < warmup_steps) return step < warmup_steps ? risen(1, warmup_steps - start) : plain;
  if (standing <= from_start(start, total_steps))
    return risen(plain, std::min(warmup_steps, (total_steps - start) / 2));
  return name == "drop" ? plain : decayed(*handover, step, total_steps);
}

}  // namespace phasor
