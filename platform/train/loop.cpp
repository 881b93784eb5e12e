#include "platform/train/loop.h"

#include <ATen/ATen.h>

#include <deque>

#include "platform/core/error.h"
#include "platform/core/stopwatch.h"
#include "platform/device/transfer.h"
#include "platform/profile/clock.h"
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
  std::optional<Loss> loss;    ///< Once the gradients are accumulated.
  std::exception_ptr failure;  ///< On all ranks or none.
};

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
  if (!training.lockstep.leads()) std::ranges::fill(counts, 0);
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
  const auto attempt = [&](PassDirection direction, const std::function<void()>& pass) {
    if (at_once) {
      training.lockstep.run_unguarded(direction, pass);
    } else if (own) {
      training.lockstep.attempt(direction, [] {});
    } else {
      own = training.lockstep.attempt(direction, pass);
    }
  };
  try {
    for (int64_t micro_step = 0; micro_step < input.accumulation_steps; ++micro_step) {
      attempt(PassDirection::Forward, [&] {
        if (micro_step >= std::ssize(input.batches)) return;
        const profile::Span span(profile::Phase::Forward);
        training.objective.forward(input.batches[micro_step], loss);
      });
      const profile::Span span(profile::Phase::Backward);
      training.gradients.accumulate(micro_step + 1 == input.accumulation_steps, [&] {
        attempt(PassDirection::Backward, [&] { loss.backward(); });
      });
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

/// Takes a run's steps. It times them by the device's clock, and leaves out the observers.
class Stepper {
 public:
  Stepper(const TrainLoop& training, const Communicator& ranks)
      : training_(training),
        ranks_(ranks),
        statistics_(training.gradients.store()),
        clock_(training.gradients.store().device()) {
    clock_.align();
  }

  /// Returns the failure that has kept all ranks from taking the step, if any.
  std::exception_ptr take_step(StepReport& report) {
    const profile::Span span(profile::Phase::Step);
    load();
    accumulate();
    if (next_->failure) return next_->failure;
    const StepInput step = *std::exchange(next_, std::nullopt);

    const double factor = training_.schedule.factor(++report.step, training_.total_steps);
    std::optional<Readback> readback;
    timed(Part::Update, [&] {
      const at::Tensor norm =
          training_.optimizer.step(report.step - report.skips, factor, training_.gradients);
      readback.emplace(at::cat({norm.view(1), step.loss->sums(norm.device())}));
    });
    if (training_.looks_ahead && !report.is_last()) {
      load();
      if (!statistics_.any()) accumulate();
    }

    // A GPU's idle time in here counts towards the next step.
    timed(Part::Other, [&] {
      const at::Tensor& results = readback->wait();  // the step's only wait for the device
      report.gradient_norm = results[0].item<double>();
      report.terms = step.loss->means(results.slice(0, 1), ranks_);
    });
    report.position += step.samples;
    report.tokens = step.tokens;
    report.learning_rate = factor * training_.optimizer.peak_learning_rate();
    report.loss = 0;
    for (const auto& [name, mean] : report.terms) report.loss += mean;
    if (report.is_skipped()) {
      ++report.skips;
      statistics_.restore();
    }
    read_times(step, report);
    return nullptr;
  }

  void discard_next() const {
    if (next_ && next_->loss) training_.gradients.discard();
  }

 private:
  enum class Part : uint8_t { Loading, Update, Other };

  void load() {
    if (!next_) timed(Part::Loading, [&] { next_ = take_input(training_, ranks_); });
  }

  void accumulate() {
    if (next_->failure || next_->loss) return;
    timed(Part::Other, [&] {
      statistics_.remember();
      // Synchronised batch norm has collectives within the pass, which a failed rank cannot join.
      next_->loss =
          accumulate_gradients(training_, *next_, ranks_, statistics_.any() && ranks_.size() > 1);
    });
    next_->batches.clear();
    if (next_->failure) statistics_.restore();
  }

  void timed(Part part, const std::function<void()>& work) {
    unread_.push_back(part);
    clock_.stamp();
    work();
    // After a sticky error the stamp fails too, and the first error says more.
    if (const std::exception_ptr failure = failure_of([&] { clock_.stamp(); }))
      std::rethrow_exception(next_ && next_->failure ? next_->failure : failure);
  }

  /// Adds up the parts since the update before, which the device has passed.
  void read_times(const StepInput& step, StepReport& report) {
    report.seconds = 0;
    for (Part part = Part::Other; part != Part::Update; unread_.pop_front()) {
      part = unread_.front();
      const int64_t begin = clock_.read();
      const double seconds = static_cast<double>(clock_.read() - begin) / 1e9;
      report.seconds += seconds;
      if (part == Part::Loading) report.data_wait_seconds = std::min(seconds, step.wait_seconds);
    }
  }

  const TrainLoop& training_;
  const Communicator& ranks_;
  RunningStatistics statistics_;
  profile::DeviceClock clock_;
  std::deque<Part> unread_;
  std::optional<StepInput> next_;
};

}  // namespace

TrainingResult train(const TrainLoop& training, RunProgress start, const Communicator& ranks) {
  StepReport report{.step = start.step,
                    .total_steps = training.total_steps,
                    .position = start.position,
                    .skips = start.skips};
  Stepper stepper(training, ranks);
  Outcome outcome = Outcome::Done;
  while (outcome == Outcome::Done && report.step < training.total_steps) {
    if (const std::exception_ptr failure = stepper.take_step(report))
      return {Outcome::Failed, report, failure};
    for (StepObserver* observer : training.observers) {
      const Verdict verdict = observer->after_step(report);
      if (verdict == Verdict::Stop) outcome = Outcome::Stopped;
      if (verdict != Verdict::Diverged) continue;
      outcome = Outcome::Diverged;
      break;
    }
  }
  stepper.discard_next();
  return {outcome, report};
}

}  // namespace phasor
