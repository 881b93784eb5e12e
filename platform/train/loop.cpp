#include "platform/train/loop.h"

#include <ATen/ATen.h>

#include <cmath>

#include "platform/core/stopwatch.h"
#include "platform/device/transfer.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

/// This rank's share of a global batch, and the counts of the whole.
struct StepInput {
  std::vector<Batch> batches;
  int64_t rounds = 1;
  int64_t samples = 0;
  int64_t tokens = 0;
  std::map<std::string, int64_t> divisors;  ///< By term.
  double wait_seconds = 0;
  std::exception_ptr failure;  ///< On all ranks or none.
};

StepInput take_input(const Training& training, const Communicator& ranks) {
  StepInput input;
  try {
    ranks.together([&] {
      const Stopwatch clock;
      const Waits::Scope reading(ranks.waits(), Waits::For::Data);
      const profile::Span span("wait for data", profile::Part::Data);
      input.batches = training.batches.next();
      input.wait_seconds = clock.seconds();
    });
  } catch (const std::exception&) {
    return {.failure = std::current_exception()};
  }
  const std::vector<LossTerm> terms = training.task.loss_terms();
  std::vector<int64_t> counts(terms.size() + 2);
  for (const Batch& batch : input.batches) {
    counts[0] += batch.size();
    counts[1] += batch.counts.at("tokens");
    for (size_t i = 0; i < terms.size(); ++i) counts[i + 2] += batch.counts.at(terms[i].count);
  }
  ranks.sum(counts);
  input.samples = counts[0];
  input.tokens = counts[1];
  for (size_t i = 0; i < terms.size(); ++i) input.divisors[terms[i].name] = counts[i + 2];
  input.rounds = std::max<int64_t>(1, ranks.largest(std::ssize(input.batches)));
  return input;
}

Loss add_gradients(const Training& training, const StepInput& input) {
  if (input.failure) std::rethrow_exception(input.failure);
  Loss loss(input.divisors);
  for (int64_t round = 0; round < input.rounds; ++round) {
    if (round < std::ssize(input.batches)) {
      const profile::Span span(profile::Phase::Forward);
      training.task.forward(input.batches[round], loss);
    }
    const profile::Span span(profile::Phase::Backward);
    training.gradients.round(round + 1 == input.rounds, [&] { loss.backward(); });
  }
  return loss;
}

/// `input` holds this step's, if that was taken early, and afterwards the next step's.
void take_step(const Training& training, const Communicator& ranks, std::optional<StepInput>& input,
               StepReport& report) {
  const profile::Span step(profile::Phase::Step);
  const Stopwatch clock;
  report.data_wait_seconds = 0;
  if (!input) {
    input = take_input(training, ranks);
    report.data_wait_seconds = input->wait_seconds;
  }
  const Loss loss = add_gradients(training, *input);
  report.position += input->samples;
  report.tokens = input->tokens;
  input.reset();

  const double factor = training.schedule.factor(++report.step, training.total_steps);
  const at::Tensor norm = training.optimizer.step(report.step, factor, training.gradients);
  const Readback readback(at::cat({norm.view(1), loss.sums(norm.device())}));
  if (training.looks_ahead && !report.is_last()) {
    input = take_input(training, ranks);
    report.data_wait_seconds += readback.idle_part_of(input->wait_seconds);
  }

  const at::Tensor& results = readback.wait();  // the step's only wait for the device
  report.learning_rate = factor * training.optimizer.peak_rate();
  report.gradient_norm = results[0].item<double>();
  report.terms = loss.means(results.slice(0, 1), ranks);
  report.loss = 0;
  for (const auto& [name, mean] : report.terms) report.loss += mean;
  report.seconds = clock.seconds();
}

}  // namespace

TrainingResult train(const Training& training, RunProgress start, const Communicator& ranks) {
  StepReport report{
      .step = start.step, .total_steps = training.total_steps, .position = start.position};
  std::optional<StepInput> input;
  while (report.step < training.total_steps) {
    take_step(training, ranks, input, report);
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
