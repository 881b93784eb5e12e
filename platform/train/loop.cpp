#include "platform/train/loop.h"

#include <cmath>

#include "platform/core/stopwatch.h"

namespace phasor {
namespace {

/// Counts the global batch: samples and tokens into the report, and each term's divisor.
Loss begin_loss(const std::vector<LossTerm>& terms, const std::vector<Batch>& batches,
                const Communicator& ranks, StepReport& report) {
  std::vector<int64_t> counts(terms.size() + 2);
  for (const Batch& batch : batches) {
    counts[0] += batch.size();
    counts[1] += batch.counts.at("tokens");
    for (size_t i = 0; i < terms.size(); ++i) counts[i + 2] += batch.counts.at(terms[i].count);
  }
  ranks.sum(counts);
  report.position += counts[0];
  report.tokens = counts[1];
  std::map<std::string, int64_t> divisors;
  for (size_t i = 0; i < terms.size(); ++i) divisors[terms[i].name] = counts[i + 2];
  return Loss(divisors);
}

void take_step(const Training& training, const Communicator& ranks, StepReport& report) {
  const Stopwatch clock;
  std::vector<Batch> batches;
  ranks.together([&] {
    const Waits::Scope reading(ranks.waits(), Waits::For::Data);
    batches = training.batches.next();
    report.data_wait_seconds = clock.seconds();
  });

  Loss loss = begin_loss(training.task.loss_terms(), batches, ranks, report);
  const int64_t rounds = std::max<int64_t>(1, ranks.largest(std::ssize(batches)));
  for (int64_t round = 0; round < rounds; ++round) {
    if (round < std::ssize(batches)) training.task.forward(batches[round], loss);
    training.gradients.round(round + 1 == rounds, [&] { loss.backward(); });
  }

  const double factor = training.schedule.factor(++report.step, training.total_steps);
  const at::Tensor norm = training.optimizer.step(report.step, factor, training.gradients);
  report.learning_rate = factor * training.optimizer.peak_rate();
  report.gradient_norm = norm.item<double>();
  report.terms = loss.means(ranks);
  report.loss = 0;
  for (const auto& [name, mean] : report.terms) report.loss += mean;
  report.seconds = clock.seconds();
}

}  // namespace

TrainingResult train(const Training& training, Progress start, const Communicator& ranks) {
  StepReport report{
      .step = start.step, .total_steps = training.total_steps, .position = start.position};
  while (report.step < training.total_steps) {
    take_step(training, ranks, report);
    if (!std::isfinite(report.loss) || !std::isfinite(report.gradient_norm)) {
      return {Outcome::Diverged, report};
    }
    Verdict gravest = Verdict::Continue;
    for (StepObserver* observer : training.observers) {
      gravest = std::max(gravest, observer->after_step(report));
    }
    if (gravest == Verdict::Stop) return {Outcome::Stopped, report};
    if (gravest == Verdict::Diverged) return {Outcome::Diverged, report};
  }
  return {Outcome::Done, report};
}

}  // namespace phasor
