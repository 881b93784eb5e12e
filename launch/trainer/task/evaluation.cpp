#include "launch/trainer/task/evaluation.h"

#include "datasets/loader/loader.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"

namespace phasor {

bool for_each_eval_step(const EvalSteps& steps, const std::optional<Tally>& tally,
                        const Communicator& ranks, const std::function<void(int64_t done)>& work) {
  const std::string name = fmt::format("{} {}", steps.count, steps.label);
  const Lockstep& lockstep = steps.progress.lockstep();
  int64_t done = tally ? steps.progress.begin_pass(name, *tally, ranks) : 0;
  for (Stopwatch quiet; done < steps.count && !steps.progress.pauses(); done += steps.per_step) {
    ranks.together([&] { lockstep.forward([&] { work(done); }); });
    if (quiet.seconds() < (log::is_terminal() ? 1 : 30)) continue;
    log::progress(fmt::format("evaluating {}: {}%", steps.label, 100 * done / steps.count));
    quiet.restart();
  }
  if (tally && !lockstep.leads()) {  // The ranks of a context group have all found the same.
    for (const at::Tensor& sum : tally->sums) sum.zero_();
    for (Json* list : tally->lists) list->clear();
  }
  if (tally) steps.progress.end_pass(done, *tally, ranks);
  return done >= steps.count;
}

bool visit_batches(const EvalLoop& loop, const Tally& tally, const Communicator& ranks,
                   const std::function<void(const Batch&)>& visit) {
  const Lockstep& lockstep = loop.progress->lockstep();
  const EvalSteps steps{loop.samples->size(), loop.micro_batch * lockstep.data_ranks(ranks),
                        loop.label, *loop.progress};
  std::optional<Loader> loader;
  const auto next = [&](int64_t done) {
    if (!loader) {
      loader.emplace(loop.samples, LoaderOptions{.shuffle = false,
                                                 .global_batch = steps.per_step,
                                                 .micro_batch = loop.micro_batch,
                                                 .fixed_micro_batches = true,
                                                 .rank = lockstep.data_rank(ranks),
                                                 .ranks = lockstep.data_ranks(ranks),
                                                 .first_position = done,
                                                 .end_position = steps.count,
                                                 .workers = loop.workers,
                                                 .device = loop.device});
    }
    const Waits::Scope reading(ranks.waits(), Waits::For::Data);
    return loader->next();
  };
  return for_each_eval_step(steps, tally, ranks,
                            [&](int64_t done) { std::ranges::for_each(next(done), visit); });
}

int64_t samples_in_eval_loop(int64_t count, int64_t micro_batch, int64_t workers) {
  return std::min(count, micro_batch + samples_ahead({.global_batch = micro_batch,
                                                      .micro_batch = micro_batch,
                                                      .workers = static_cast<int>(workers)}));
}

at::Tensor sum_over_ranks(const at::Tensor& totals, const Communicator& ranks) {
  at::Tensor own;
  ranks.together([&] { own = totals.cpu(); });
  ranks.all_reduce(std::span(own.data_ptr<int64_t>(), static_cast<size_t>(own.numel())));
  return own.to(at::kDouble);
}

double number_in(const Json& score, const char* field) {
  return score.at(field).is_number() ? score.at(field).get<double>() : NAN;
}

std::string by_size(const Json& scores, int width,
                    const std::function<std::string(int64_t, const Json&)>& lines) {
  std::map<int64_t, Json> in_order;
  for (const auto& [size, score] : scores.items()) in_order[std::stoll(size)] = score;
  std::string text;
  for (const auto& [size, score] : in_order) {
    text += score.contains("not_applicable")
                ? fmt::format("{:>{}}   not applicable: {}\n", size, width,
                              score["not_applicable"].get<std::string>())
                : lines(size, score);
  }
  return text;
}

}  // namespace phasor
