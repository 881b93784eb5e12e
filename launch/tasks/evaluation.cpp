#include "launch/tasks/evaluation.h"

#include "datasets/loader/loader.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"

namespace phasor {

bool in_rounds(const Rounds& rounds, const std::optional<Tally>& tally, const Communicator& ranks,
               const std::function<void(int64_t done)>& work) {
  const std::string name = fmt::format("{} {}", rounds.count, rounds.label);
  int64_t done = tally ? rounds.progress.begin_pass(name, *tally, ranks) : 0;
  for (Stopwatch quiet; done < rounds.count && !rounds.progress.pauses(); done += rounds.round) {
    ranks.together([&] { work(done); });
    if (quiet.seconds() < (log::is_terminal() ? 1 : 30)) continue;
    log::progress(fmt::format("evaluating {}: {}%", rounds.label, 100 * done / rounds.count));
    quiet.restart();
  }
  if (tally) rounds.progress.end_pass(done, *tally, ranks);
  return done >= rounds.count;
}

bool visit_batches(const Tour& tour, const Tally& tally, const Communicator& ranks,
                   const std::function<void(const Batch&)>& visit) {
  const Rounds rounds{tour.samples->size(), tour.micro_batch * ranks.size(), tour.label,
                      *tour.progress};
  std::optional<Loader> loader;
  const auto next = [&](int64_t done) {
    if (!loader) {
      loader.emplace(tour.samples, LoaderOptions{.shuffle = false,
                                                 .global_batch = rounds.round,
                                                 .micro_batch = tour.micro_batch,
                                                 .fixed_micro_batches = true,
                                                 .rank = ranks.rank(),
                                                 .ranks = ranks.size(),
                                                 .first_position = done,
                                                 .end_position = rounds.count,
                                                 .workers = tour.workers,
                                                 .device = tour.device});
    }
    const Waits::Scope reading(ranks.waits(), Waits::For::Data);
    return loader->next();
  };
  return in_rounds(rounds, tally, ranks,
                   [&](int64_t done) { std::ranges::for_each(next(done), visit); });
}

int64_t samples_in_tour(int64_t count, int64_t micro_batch, int64_t workers) {
  return std::min(count, micro_batch + samples_ahead({.global_batch = micro_batch,
                                                      .micro_batch = micro_batch,
                                                      .workers = static_cast<int>(workers)}));
}

at::Tensor sum_over_ranks(const at::Tensor& totals, const Communicator& ranks) {
  at::Tensor own;
  ranks.together([&] { own = totals.cpu(); });
  ranks.sum(std::span(own.data_ptr<int64_t>(), static_cast<size_t>(own.numel())));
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
