#include "launch/trainer/monitor/monitor.h"

#include "platform/core/log.h"

namespace phasor {
namespace {

void collect_numbers(const Json& value, const std::string& tag, Scalars& scalars) {
  if (value.is_number()) scalars[tag] = value.get<double>();
  if (!value.is_object()) return;
  for (const auto& item : value.items()) {
    collect_numbers(item.value(), tag + "/" + item.key(), scalars);
  }
}

Scalars numbers_in(const Json& value, const std::string& tag) {
  Scalars scalars;
  collect_numbers(value, tag, scalars);
  return scalars;
}

}  // namespace

Monitor::Monitor(const MonitorOptions& options)
    : options_(options),
      metrics_(options.run / kMetricsFile, options.resumed_step),
      events_(options.run / "tensorboard", options.resumed_step),
      progress_(options.flops_per_token, options.peak_flops, options.unit) {}

Verdict Monitor::after_step(const StepReport& report) {
  since_logged_.add(report);
  const bool logged = report.is_last() || report.is_skipped() ||
                      (options_.log_every > 0 && report.step % options_.log_every == 0);
  if (logged) log_step(report);
  progress_.update(report, logged);
  return Verdict::Continue;
}

void Monitor::log_step(const StepReport& report) {
  const Pace pace = std::exchange(since_logged_, {});
  const auto steps = static_cast<double>(pace.steps);
  const double flops = pace.tokens_per_second() * options_.flops_per_token;
  Json fields{{"loss", report.loss},
              {"lr", report.learning_rate},
              {"grad_norm", report.gradient_norm},
              {"tokens_per_second", pace.tokens_per_second()},
              {"flops_per_second", flops},
              {"utilisation", options_.peak_flops > 0 ? Json(flops / options_.peak_flops) : Json()},
              {"step_seconds", pace.seconds / steps},
              {"data_wait_seconds", pace.data_wait_seconds / steps}};
  fields[options_.unit.name + "_per_second"] = pace.per_second(options_.unit);
  if (report.is_skipped()) fields["skipped"] = true;
  if (report.terms.size() > 1) fields["terms"] = report.terms;
  if (checkpoint_seconds_ > 0) fields["checkpoint_seconds"] = std::exchange(checkpoint_seconds_, 0);
  metrics_.append(report.step, fields);
  events_.append(report.step, numbers_in(fields, "train"));
}

void Monitor::evaluated(int64_t step, const Json& eval) {
  if (metrics_.last_evaluated_step() == step) return;
  events_.append(step, numbers_in(eval, "eval"));
  metrics_.append(step, {{"eval", eval}});
}

void Monitor::sync() {
  // A log that has failed is written anew by the next attempt.
  const auto twice = [](auto& log) {
    try {
      log.sync();
    } catch (const std::runtime_error&) {
      log.sync();
    }
  };
  try {
    twice(events_);
  } catch (const std::runtime_error& error) {
    log::warn("{}", error.what());
  }
  twice(metrics_);
}

}  // namespace phasor
