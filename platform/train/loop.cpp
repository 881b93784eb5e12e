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

void report_loss(const std::vector<LossTerm>& terms, const Loss& loss, const Communicator& ranks,
                 StepReport& report) {
  std::vector<double> values;
  values.reserve(terms.size());
  for (const LossTerm& term : terms) values.push_back(loss.local_value(term.name));
  ranks.sum(values);
  report.loss = 0;
  for (size_t i = 0; i < terms.size(); ++i) report.loss += report.terms[terms[i].name] = values[i];
}

void take_step(const Training& training, const Communicator& ranks, StepReport& report) {
  const Stopwatch clock;
  std::vector<Batch> batches;
  ranks.together([&] {
    batches = training.batches.next();
    report.data_wait_seconds = clock.seconds();
  });

  const std::vector<LossTerm> terms = training.task.loss_terms();
  Loss loss = begin_loss(terms, batches, ranks, report);
  for (const Batch& batch : batches) {
    training.task.forward(batch, loss);
    if (&batch == &batches.back()) training.gradients.begin_last_backward();
    loss.backward();
  }
  training.gradients.finish();

  const double factor = training.schedule.factor(++report.step, training.total_steps);
  const at::Tensor norm = training.optimizer.step(report.step, factor, training.gradients.flat());
  report.learning_rate = factor * training.optimizer.peak_rate();
  report.gradient_norm = norm.item<double>();
  report_loss(terms, loss, ranks, report);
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
    bool stop = false;
    for (StepObserver* observer : training.observers) {
      if (observer->after_step(report) == Verdict::Stop) stop = true;
    }
    if (stop && !report.is_last()) return {Outcome::Stopped, report};
  }
  return {Outcome::Done, report};
}

}  // namespace phasor
