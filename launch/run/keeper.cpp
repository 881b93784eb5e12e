#include "launch/run/keeper.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "platform/core/log.h"

namespace phasor {
namespace {

bool is_multiple(int64_t step, int64_t every) { return every > 0 && step % every == 0; }

}  // namespace

std::optional<double> Keeper::evaluate(int64_t step) {
  const Json result = parts_.evaluate();
  ranks_.on_root([&] { parts_.monitor->evaluated(step, result); });
  Json& state = parts_.contents.state;
  state["eval"] = result;
  state["eval_step"] = step;
  const auto loss = result.at("loss").get<double>();
  log::info("step {}: held-out loss {:.4f}, perplexity {:.2f}", step, loss, std::exp(loss));
  if (!std::isfinite(loss)) return std::nullopt;
  if (!state.contains("best") || loss < state["best"].at("loss").get<double>()) {
    state["best"] = {{"step", step}, {"loss", loss}};
  }
  return loss;
}

bool Keeper::weights_are_finite() const {
  return std::ranges::all_of(parts_.contents.groups.at("model"), [](const auto& named) {
    return std::isfinite(named.second.sum().template item<float>());
  });
}

Verdict Keeper::after_step(const StepReport& report) {
  const CheckpointOptions& options = parts_.checkpoint;
  const int64_t step = report.step;
  const bool evaluates =
      parts_.evaluate && (report.is_last() || is_multiple(step, parts_.eval_every));
  const bool due = is_multiple(step, options.every) || is_multiple(step, options.milestone_every);
  if (!evaluates && !due && !report.is_last()) return Verdict::Continue;

  broken_weights_ = !weights_are_finite();
  if (broken_weights_) return Verdict::Stop;
  parts_.contents.state["loss"] = report.loss;
  const std::optional<double> score = evaluates ? evaluate(step) : std::nullopt;
  const bool is_best = score && options.keep_best && state().at("best").at("step") == step;
  if (report.is_last() ? options.final : due || is_best) save({step, report.position}, score);
  return Verdict::Continue;
}

void Keeper::save(Progress progress, std::optional<double> score) {
  Checkpoint& checkpoint = parts_.contents;
  checkpoint.step = progress.step;
  checkpoint.state["position"] = progress.position;
  checkpoint.score = score;
  ranks_.on_root([&] {
    parts_.monitor->sync();
    parts_.store.save(checkpoint);
  });
}

}  // namespace phasor
