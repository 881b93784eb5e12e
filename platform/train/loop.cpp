#include "platform/train/loop.h"

#include <ATen/ATen.h>

#include "platform/core/stopwatch.h"
#include "platform/device/transfer.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

/// This rank's share of a global batch, and the counts of the whole.
struct StepInput {
  std::vector<Batch> batches;
  int64_t accumulation_steps = 1;
  int64_t samples = 0;
  int64_t tokens = 0;
  std::map<std::string, int64_t> divisors;  ///< By term.
  double wait_seconds = 0;
  std::exception_ptr failure;  ///< On all ranks or none.
};

std::exception_ptr failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    return std::current_exception();
  }
  return nullptr;
}

StepInput take_input(const TrainLoop& training, const Communicator& ranks) {
  StepInput input;
  input.failure = failure_of([&] {
    ranks.together([&] {
      const Stopwatch clock;
      const Waits::Scope reading(ranks.waits(), Waits::For::Data);
      const profile::Span span("wait for data", profile::Part::Data);
      input.batches = training.batches.next();
      input.wait_seconds = clock.seconds();
    });
  });
  if (input.failure) return input;
  const std::vector<LossTerm> terms = training.objective.loss_terms();
  std::vector<int64_t> counts(terms.size() + 2);
  for (const Batch& batch : input.batches) {
    counts[0] += batch.size();
    counts[1] += batch.counts.at("tokens");
    for (size_t i = 0; i < terms.size(); ++i) counts[i + 2] += batch.counts.at(terms[i].count);
  }
  ranks.all_reduce(counts);
  input.samples = counts[0];
  input.tokens = counts[1];
  for (size_t i = 0; i < terms.size(); ++i) input.divisors[terms[i].name] = counts[i + 2];
  input.accumulation_steps = std::max<int64_t>(1, ranks.all_reduce_max(std::ssize(input.batches)));
  return input;
}

/// Batch norm's running statistics, which forward updates. A step that is skipped or fails must
/// restore them.
class RunningStatistics {
 public:
  explicit RunningStatistics(const ParameterStore& store) : store_(store) {
    for (const Parameter& parameter : store.all()) {
      if (parameter.spec().is_statistic) parameters_.push_back(&parameter);
    }
  }

  bool any() const { return !parameters_.empty(); }

  void remember() {
    const at::NoGradGuard no_grad;
    before_.clear();
    for (const Parameter* parameter : parameters_) before_.push_back(parameter->use().clone());
  }

  void restore() const {
    if (any()) store_.await_all();
    for (size_t i = 0; i < before_.size(); ++i)
      parameters_[i]->value().variable_data().copy_(before_[i]);
  }

 private:
  const ParameterStore& store_;
  std::vector<const Parameter*> parameters_;
  TensorList before_;
};

/// Gradient accumulation: forward and backward of each micro-batch. A rank whose pass fails still
/// joins the remaining reductions, so all ranks learn of it, in `input.failure`, before the weights
/// change. With `at_once` it throws instead.
Loss accumulate_gradients(const TrainLoop& training, StepInput& input, const Communicator& ranks,
                          bool at_once) {
  Loss loss(input.divisors);
  std::exception_ptr own;
  const auto attempt = [&](const std::function<void()>& pass) {
    if (!own) own = failure_of(pass);
    if (own && at_once) std::rethrow_exception(own);
  };
  try {
    for (int64_t micro_step = 0; micro_step < input.accumulation_steps; ++micro_step) {
      if (micro_step < std::ssize(input.batches)) {
        const profile::Span span(profile::Phase::Forward);
        attempt([&] { training.objective.forward(input.batches[micro_step], loss); });
      }
      const profile::Span span(profile::Phase::Backward);
      training.gradients.accumulate(micro_step + 1 == input.accumulation_steps,
                                    [&] { attempt([&] { loss.backward(); }); });
    }
  } catch (const std::exception&) {
    std::rethrow_exception(own ? own : std::current_exception());
  }
  input.failure = failure_of([&] {
    ranks.together([&] {
      if (own) std::rethrow_exception(own);
    });
  });
  return loss;
}

/// `input` holds this step's batches if they were prefetched, and afterwards the next step's.
/// Returns the failure that has kept all ranks from taking the step, if any.
std::exception_ptr take_step(const TrainLoop& training, const Communicator& ranks,
                             std::optional<StepInput>& input, RunningStatistics& statistics,
                             StepReport& report) {
  const profile::Span step(profile::Phase::Step);
  const Stopwatch clock;
  report.data_wait_seconds = 0;
  if (!input) {
    input = take_input(training, ranks);
    report.data_wait_seconds = input->wait_seconds;
  }
  if (input->failure) return input->failure;
  statistics.remember();
  // Synchronised batch norm has collectives within the pass, which a failed rank cannot join.
  const Loss loss =
      accumulate_gradients(training, *input, ranks, statistics.any() && ranks.size() > 1);
  if (input->failure) {
    statistics.restore();
    return input->failure;
  }
  report.position += input->samples;
  report.tokens = input->tokens;
  input.reset();

  const double factor = training.schedule.factor(++report.step, training.total_steps);
  const at::Tensor norm =
      training.optimizer.step(report.step - report.skips, factor, training.gradients);
  const Readback readback(at::cat({norm.view(1), loss.sums(norm.device())}));
  if (training.looks_ahead && !report.is_last()) {
    input = take_input(training, ranks);
    report.data_wait_seconds += readback.idle_part_of(input->wait_seconds);
  }

  const at::Tensor& results = readback.wait();  // the step's only wait for the device
  report.learning_rate = factor * training.optimizer.peak_learning_rate();
  report.gradient_norm = results[0].item<double>();
  report.terms = loss.means(results.slice(0, 1), ranks);
  report.loss = 0;
  for (const auto& [name, mean] : report.terms) report.loss += mean;
  if (report.is_skipped()) {
    ++report.skips;
    statistics.restore();
  }
  report.seconds = clock.seconds();
  return nullptr;
}

}  // namespace

TrainingResult train(const TrainLoop& training, RunProgress start, const Communicator& ranks) {
  StepReport report{.step = start.step,
                    .total_steps = training.total_steps,
                    .position = start.position,
                    .skips = start.skips};
  std::optional<StepInput> input;
  RunningStatistics statistics(training.gradients.store());
  while (report.step < training.total_steps) {
    if (const std::exception_ptr failure = take_step(training, ranks, input, statistics, report))
      return {Outcome::Failed, report, failure};
    bool stops = false;
    for (StepObserver* observer : training.observers) {
      const Verdict verdict = observer->after_step(report);
      if (verdict == Verdict::Diverged) return {Outcome::Diverged, report};
      stops = stops || verdict == Verdict::Stop;
    }
    if (stops) return {Outcome::Stopped, report};
  }
  return {Outcome::Done, report};
}

}  // namespace phasor
