#include "launch/run/keeper.h"

#include <ATen/ATen.h>

#include "platform/core/log.h"
#include "platform/core/message.h"

namespace phasor {
namespace {

bool is_multiple(int64_t step, int64_t every) { return every > 0 && step % every == 0; }

/// What an evaluation has of the validation split, which alone may choose a checkpoint.
const Json& validation_in(const Json& result) {
  return result.value("split", "val") == "val" ? result : member_or_null(result, "val");
}

}  // namespace

void Keeper::restart_search(Json& state) {
  state.erase("best");
  state["searches_before"] = state.value("searches_before", 0) + 1;
}

void Keeper::note_evaluation(int64_t step, const Json& whole) {
  Json& state = duties_.contents.state;
  state["eval"] = whole;
  state["eval_step"] = step;
  const Json& result = validation_in(whole);
  if (result.is_null()) return;
  const auto [field, basis, score, summary] = duties_.merit;
  if (state.contains("best") && state["best"][basis] != result.at(basis)) {
    log::warn("evaluation now scores other {}, so the search for the best step starts again",
              basis);
    state.erase("best");
  }
  if (!state.contains("best") || score(result.at(field)) < score(state["best"].at(field))) {
    state["best"] = {{"step", step}, {field, result.at(field)}, {basis, result.at(basis)}};
  }
}

Verdict Keeper::evaluate(RunProgress progress) {
  Json& state = duties_.contents.state;
  state["eval_owed"] = true;
  Json result;
  // A long evaluation pauses for each save that falls due, and the checkpoint then owes the rest.
  for (Stopwatch clock = since_save_;; clock.restart()) {
    try {
      result = duties_.evaluate(progress.step, state, [&] {
        return duties_.interruption.requested() || is_overdue(clock);
      });
    } catch (const std::exception&) {
      rescue(progress);
      throw;
    }
    if (!result.is_null()) break;
    if (saved_step_ != progress.step) save(progress);
    if (duties_.interruption.requested()) return Verdict::Stop;
  }
  state.erase("eval_owed");
  log::info("step {}: {}", progress.step, duties_.merit.summary(result));
  if (result.contains("averaged"))
    log::info("step {}, averaged: {}", progress.step, duties_.merit.summary(result["averaged"]));
  if (!std::isfinite(number_in(result, "loss"))) return Verdict::Diverged;
  ranks_.on_root([&] { duties_.monitor->evaluated(progress.step, result); });
  note_evaluation(progress.step, result);
  return Verdict::Continue;
}

bool Keeper::weights_are_finite() const {
  TensorList sums;
  for (const auto& [name, piece] : duties_.contents.pieces.at("model")) {
    sums.push_back(piece.values.sum());
  }
  const bool finite = sums.empty() || at::stack(sums).isfinite().all().item<bool>();
  return ranks_.largest(finite ? 0 : 1) == 0;
}

bool Keeper::is_overdue(const Stopwatch& clock) const {
  const double minutes = duties_.checkpoint.every_minutes;
  return minutes > 0 && ranks_.largest(clock.seconds() >= 60 * minutes ? 1 : 0) > 0;
}

bool Keeper::is_due(int64_t step) const {
  const CheckpointOptions& options = duties_.checkpoint;
  return is_multiple(step, options.every) || is_multiple(step, options.milestone_every) ||
         is_overdue(since_save_);
}

Verdict Keeper::after_step(const StepReport& report) {
  duties_.saver.check();
  const CheckpointOptions& options = duties_.checkpoint;
  const RunProgress progress{report.step, report.position, report.skips};
  if (!report.is_skipped()) duties_.contents.state["loss"] = report.loss;
  const bool last = report.is_last();
  const bool evaluates = duties_.evaluate && (last || is_multiple(report.step, duties_.eval_every));
  const bool due = is_due(report.step);
  if (!evaluates && !due && !last && !duties_.interruption.requested()) return Verdict::Continue;

  if (!weights_are_finite()) return Verdict::Diverged;
  if (last && evaluates && duties_.ends_slowly && options.final) {
    duties_.contents.state["eval_owed"] = true;
    save(progress);
  }
  if (const Verdict verdict = evaluates ? evaluate(progress) : Verdict::Continue;
      verdict != Verdict::Continue)
    return verdict;
  has_finished_ = last;
  const bool stops = !last && duties_.interruption.requested();
  const bool is_best =
      options.keep_best && state().contains("best") && state()["best"]["step"] == report.step;
  const bool is_stale = saved_step_ == report.step;  // It was saved without its evaluation.
  if (stops || is_stale || (last && options.final)) {
    save(progress);
  } else if (!last && (due || is_best)) {
    save(progress, /*wait=*/!options.background);
  }
  if (is_stale) duties_.evaluation_saved();
  return stops ? Verdict::Stop : Verdict::Continue;
}

void Keeper::rescue(RunProgress progress) {
  try {
    duties_.saver.finish();
    if (saved_step_ == progress.step || !weights_are_finite()) return;
    save(progress);
    log::warn("step {} is saved{}, and the same command goes on from there", progress.step,
              owes_evaluation(state()) ? " without its evaluation, which has failed" : "");
  } catch (const std::exception& error) {
    log::warn("step {} could not be saved: {}", progress.step, message_of(error));
  }
}

Verdict Keeper::catch_up(RunProgress progress, bool is_last) {
  if (!owes_evaluation(state())) return Verdict::Continue;
  duties_.contents.state.erase("eval_owed");
  const Verdict verdict = duties_.evaluate ? evaluate(progress) : Verdict::Continue;
  if (verdict != Verdict::Continue) return verdict;
  has_finished_ = is_last;
  save(progress);
  duties_.evaluation_saved();
  return verdict;
}

void Keeper::save(RunProgress progress, bool wait) {
  const Stopwatch stall;
  Checkpoint& checkpoint = duties_.contents;
  checkpoint.step = progress.step;
  checkpoint.state["position"] = progress.position;
  if (progress.skips > 0) checkpoint.state["skips"] = progress.skips;
  StabilityState known = duties_.stability.state();
  if (has_finished_ && known.last_healthy_step == progress.step) known.safe_step = progress.step;
  checkpoint.state["stability"] = known;
  checkpoint.is_healthy = std::bind_front(&StabilityState::vouches_for, known);
  checkpoint.judged_until = known.safe_step;
  checkpoint.milestone = is_multiple(progress.step, duties_.checkpoint.milestone_every);
  checkpoint.score.reset();
  if (state().value("eval_step", int64_t{-1}) == progress.step &&
      !validation_in(state()["eval"]).is_null()) {
    const Json& result = validation_in(state()["eval"]);
    constexpr int64_t kAboveAnyCount = int64_t{1} << 44;
    checkpoint.score = duties_.merit.score(result[duties_.merit.field]);
    checkpoint.score_basis = result[duties_.merit.basis].get<int64_t>() +
                             (kAboveAnyCount * state().value("searches_before", 0));
  }
  // The logs go first, so that a resume finds every line. But no log is worth a checkpoint.
  const auto sync_logs = [monitor = duties_.monitor] {
    try {
      if (monitor != nullptr) monitor->sync();
    } catch (const std::runtime_error& error) {
      log::warn("{}", error.what());
    }
  };
  wait ? duties_.saver.save(checkpoint, sync_logs) : duties_.saver.start(checkpoint, sync_logs);
  if (duties_.monitor != nullptr) duties_.monitor->waited_for_checkpoint(stall.seconds());
  since_save_.restart();
  saved_step_ = progress.step;
}

}  // namespace phasor
