#pragma once

#include <functional>

#include "launch/trainer/task/evaluation_progress.h"
#include "platform/core/files.h"
#include "platform/core/json.h"
#include "platform/device/device.h"
#include "platform/distributed/communicator.h"
#include "platform/train/batch.h"

namespace phasor {

struct Evaluation {
  enum class Occasion : uint8_t { Periodic, LastStep, Alone };
  Occasion occasion = Occasion::Alone;
  int64_t micro_batch = 1;  ///< At the training size.
  std::shared_ptr<EvaluationProgress> progress = std::make_shared<EvaluationProgress>();
  /// The run's folder, for what an evaluation keeps; empty without one.
  fs::path run;
  /// Goes before the names of files there that are not those of the run's own last evaluation.
  std::string file_prefix;
  /// In place of the split that the config chooses.
  std::optional<std::string> split;
};

/// Which field of an evaluation decides a run's best step.
struct BestMetric {
  const char* field;
  /// Only evaluations that agree in this count are compared.
  const char* basis;
  /// Turns the field into a checkpoint's score, of which lower is better.
  double (*score)(double);
  /// The evaluation in a few words.
  std::string (*summary)(const Json&);
};

/// Scores a model on what its config asks for. It refers to both.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// Of all that it evaluates on, by name. `data` is the data set's fingerprint, or empty.
  virtual Json checksums() const = 0;
  /// For where `train.micro_batch` is not set, and no training has chosen one.
  virtual int64_t default_micro_batch(const Hardware& hardware) const = 0;
  /// An estimate of the most that `evaluate` holds, with the samples that it loads.
  virtual uint64_t peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const = 0;
  /// Whether the last step's evaluation may take hours.
  virtual bool is_slow() const { return false; }
  /// The result names its `split`, and its `sample` if `eval.sample` chose a part. Null if paused.
  /// Collective, and the same bit for bit on any number of ranks.
  virtual Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const = 0;
};

/// `count` items of an evaluation, of which the ranks together take `per_step` at a time.
struct EvalSteps {
  int64_t count = 0;
  int64_t per_step = 1;
  std::string label;  ///< For the progress line.
  EvaluationProgress& progress;
};

/// Calls `work` on every rank for each step, with the number of items before it, and shows the
/// progress. It leaves out the steps whose `tally` an earlier attempt has kept; without one, the
/// caller keeps its own results. False if it has paused. Collective.
bool for_each_eval_step(const EvalSteps& steps, const std::optional<Tally>& tally,
                        const Communicator& ranks, const std::function<void(int64_t done)>& work);

/// One pass over evaluation samples.
struct EvalLoop {
  std::shared_ptr<const SampleSource> samples;
  int64_t micro_batch = 1;
  at::Device device = at::kCPU;
  int workers = 2;
  std::string label;  ///< For the progress line.
  std::shared_ptr<EvaluationProgress> progress = std::make_shared<EvaluationProgress>();
};

/// Gives each micro-batch to `visit` on one rank. They are cut alike on any number of ranks, and
/// hold each sample once. `visit` leaves its results in `tally`. False if paused. Collective.
bool visit_batches(const EvalLoop& loop, const Tally& tally, const Communicator& ranks,
                   const std::function<void(const Batch&)>& visit);

/// How many samples a rank holds at most during an `EvalLoop`.
int64_t samples_in_eval_loop(int64_t count, int64_t micro_batch, int64_t workers);

/// Takes int64 totals on any device, and returns their sums over the ranks, in float64 on the CPU.
/// Collective.
at::Tensor sum_over_ranks(const at::Tensor& totals, const Communicator& ranks);

/// Scores are added as multiples of this, so that their order changes no bit.
inline constexpr double kScoreUnit = 0x1p-24;

/// A score that JSON may hold as null.
double number_in(const Json& score, const char* field);

/// The lines of each entry of an object whose keys are sizes, from the smallest.
std::string by_size(const Json& scores, int width,
                    const std::function<std::string(int64_t, const Json&)>& lines);

}  // namespace phasor
