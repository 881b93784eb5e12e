#include "launch/trainer/monitor/progress_line.h"

#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr double kRedrawSeconds = 0.25;
constexpr double kPlainLineSeconds = 5;

std::string format_rate(double rate) {
  return rate < 9.95 ? fmt::format("{:.2g}", rate) : format_count(rate);
}

std::string format_utilisation(double flops, double peak) {
  if (peak > 0) return fmt::format("util {:.0f}%", 100 * flops / peak);
  if (flops >= 1e12) return fmt::format("{:.1f} TFLOP/s", flops / 1e12);
  return fmt::format("{:.1f} GFLOP/s", flops / 1e9);
}

}  // namespace

ProgressLine::ProgressLine(double flops_per_token, double peak_flops, SpeedUnit unit)
    : flops_per_token_(flops_per_token), peak_flops_(peak_flops), unit_(std::move(unit)) {}

ProgressLine::~ProgressLine() { log::end_progress(); }

void ProgressLine::update(const StepReport& report, bool logged) {
  if (++steps_ == 1) since_first_step_.restart();
  recent_.add(report);
  const bool terminal = log::is_terminal();
  const bool due =
      !shown_ || since_shown_.seconds() >= (terminal ? kRedrawSeconds : kPlainLineSeconds);
  if (!report.is_last() && !(due && (terminal || logged))) return;

  // The wall clock counts evaluations and saves too. The first step is slow, so it is left out.
  const double step_seconds =
      steps_ > 1 ? since_first_step_.seconds() / static_cast<double>(steps_ - 1) : report.seconds;
  const Pace pace = std::exchange(recent_, {});
  log::progress(fmt::format(
      "step {}/{}  loss {:.4f}  {} {}/s  {}  data wait {:.0f}%  {} left", report.step,
      report.total_steps, report.loss, format_rate(pace.per_second(unit_)), unit_.name,
      format_utilisation(pace.tokens_per_second() * flops_per_token_, peak_flops_),
      100 * pace.data_wait_share(),
      format_duration(step_seconds * static_cast<double>(report.total_steps - report.step))));
  if (report.is_last()) log::end_progress();
  shown_ = true;
  since_shown_.restart();
}

}  // namespace phasor
