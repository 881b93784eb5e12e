#include "launch/trainer/evaluation_callback.h"

#include "launch/trainer/resumable_evaluation.h"
#include "platform/core/log.h"

namespace phasor {

void restart_best_search(Json& state) {
  state.erase("best");
  state["searches_before"] = state.value("searches_before", 0) + 1;
}

Verdict EvaluationCallback::after_step(const StepReport& report) {
  const Evaluator* evaluator = job_.task->evaluator();
  const bool last = report.is_last();
  if (evaluator == nullptr || (!last && !is_multiple(report.step, job_.plan.eval_every)))
    return Verdict::Continue;
  checkpoints_.setup().saver.check();
  checkpoints_.note_loss(report);
  if (!checkpoints_.weights_are_finite()) return Verdict::Diverged;
  const RunProgress progress{report.step, report.position, report.skips};
  if (last && evaluator->is_slow() && job_.config.checkpoint.final) {
    checkpoints_.state()["eval_owed"] = true;
    checkpoints_.save(progress);
  }
  return evaluate(progress);
}

Verdict EvaluationCallback::catch_up(RunProgress progress) {
  if (!checkpoints_.owes_evaluation()) return Verdict::Continue;
  checkpoints_.state().erase("eval_owed");
  const Verdict verdict =
      job_.task->evaluator() != nullptr ? evaluate(progress) : Verdict::Continue;
  if (verdict == Verdict::Continue)
    checkpoints_.save_again(progress, progress.step == job_.plan.total_steps);
  return verdict;
}

Verdict EvaluationCallback::evaluate(RunProgress progress) {
  Json& state = checkpoints_.state();
  Interruption& interruption = checkpoints_.setup().interruption;
  state["eval_owed"] = true;
  Json result;
  // A long evaluation pauses for each save that falls due, and the checkpoint then owes the rest.
  for (Stopwatch clock = checkpoints_.since_save();; clock.restart()) {
    try {
      result = score(progress.step,
                     [&] { return interruption.requested() || checkpoints_.is_overdue(clock); });
    } catch (const std::exception&) {
      checkpoints_.rescue(progress);
      throw;
    }
    if (!result.is_null()) break;
    if (!checkpoints_.has_saved(progress.step)) checkpoints_.save(progress);
    if (interruption.requested()) return Verdict::Stop;
  }
  state.erase("eval_owed");
  const auto summary = job_.config.kind().best_metric.summary;
  log::info("step {}: {}", progress.step, summary(result));
  if (result.contains("averaged"))
    log::info("step {}, EMA: {}", progress.step, summary(result["averaged"]));
  if (!std::isfinite(number_in(result, "loss"))) return Verdict::Diverged;
  ranks_.on_root([&] { checkpoints_.setup().monitor->evaluated(progress.step, result); });
  state["eval"] = result;
  state["eval_step"] = progress.step;
  if (!validation_in(result).is_null()) track_best(progress.step, validation_in(result));
  return Verdict::Continue;
}

Json EvaluationCallback::score(int64_t step, const std::function<bool()>& wants_pause) const {
  using enum Evaluation::Occasion;
  const Evaluator& evaluator = *job_.task->evaluator();
  // The loss of their last step tells these weights from those of any other attempt.
  const Json subject{step, member_or_null(checkpoints_.state(), "loss"), job_.data.fingerprint};
  Evaluation evaluation{.occasion = step == job_.plan.total_steps ? LastStep : Periodic,
                        .micro_batch = job_.plan.micro_batch,
                        .run = checkpoints_.setup().run};
  return evaluate_resumably(
      job_.config, subject, job_.model(), evaluation, wants_pause, ranks_, [&] {
        Json result = evaluator.evaluate(evaluation, ranks_);
        if (result.is_null()) return result;
        if (result.value("split", "val") != "val" && job_.data.splits.contains("val")) {
          Evaluation choosing = evaluation;
          choosing.occasion = Periodic;
          choosing.split = "val";
          result["val"] = evaluator.evaluate(choosing, ranks_);
          if (result["val"].is_null()) return Json();
        }
        if (!optimizer_.has_ema()) return result;
        evaluation.file_prefix = "averaged-";
        optimizer_.with_ema([&] { result["averaged"] = evaluator.evaluate(evaluation, ranks_); });
        return result["averaged"].is_null() ? Json() : result;
      });
}

void EvaluationCallback::track_best(int64_t step, const Json& result) {
  Json& state = checkpoints_.state();
  const auto [field, basis, rank, summary] = job_.config.kind().best_metric;
  if (state.contains("best") && state["best"][basis] != result.at(basis)) {
    log::warn("evaluation now scores other {}, so the search for the best step starts again",
              basis);
    state.erase("best");
  }
  if (!state.contains("best") || rank(result.at(field)) < rank(state["best"].at(field))) {
    state["best"] = {{"step", step}, {field, result.at(field)}, {basis, result.at(basis)}};
  }
}

}  // namespace phasor
