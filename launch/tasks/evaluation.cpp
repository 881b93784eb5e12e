#include "launch/tasks/evaluation.h"

#include "datasets/loader/loader.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"

namespace phasor {

bool in_rounds(int64_t count, int64_t round, const std::string& label,
               const std::function<bool()>& interrupted, const Communicator& ranks,
               const std::function<void(int64_t done)>& work) {
  Stopwatch quiet;
  for (int64_t done = 0; done < count; done += round) {
    if (interrupted()) return false;
    ranks.together([&] { work(done); });
    if (quiet.seconds() < (log::is_terminal() ? 1 : 30)) continue;
    log::progress(fmt::format("evaluating {}: {}%", label, 100 * done / count));
    quiet.restart();
  }
  return true;
}

bool visit_batches(const Tour& tour, const Communicator& ranks,
                   const std::function<void(const Batch&)>& visit) {
  const int64_t count = tour.samples->size();
  const int64_t round = tour.micro_batch * ranks.size();
  Loader loader(tour.samples, {.shuffle = false,
                               .global_batch = round,
                               .micro_batch = tour.micro_batch,
                               .fixed_micro_batches = true,
                               .rank = ranks.rank(),
                               .ranks = ranks.size(),
                               .end_position = count,
                               .workers = tour.workers,
                               .device = tour.device});
  const auto next = [&] {
    const Waits::Scope reading(ranks.waits(), Waits::For::Data);
    return loader.next();
  };
  return in_rounds(count, round, tour.label, tour.interrupted, ranks,
                   [&](int64_t /*done*/) { std::ranges::for_each(next(), visit); });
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
