#pragma once

#include <functional>

#include "launch/tasks/evaluation_progress.h"
#include "platform/comm/communicator.h"
#include "platform/core/files.h"
#include "platform/core/json.h"
#include "platform/train/batch.h"

namespace phasor {

struct Evaluation {
  enum class Occasion : uint8_t { OnTheWay, LastStep, Alone };
  Occasion occasion = Occasion::Alone;
  /// At the training size; 0 takes the device's default.
  int64_t micro_batch = 0;
  std::shared_ptr<EvaluationProgress> progress = std::make_shared<EvaluationProgress>();
  /// The run's folder, for what an evaluation keeps; empty without one.
  fs::path run;
  /// Goes before the names of files there that are not those of the run's own last evaluation.
  std::string file_prefix;
  /// In place of the split that the config chooses.
  std::optional<std::string> split;
};

/// Which field of an evaluation decides a run's best step.
struct Merit {
  const char* field;
  /// Only evaluations that agree in this count are compared.
  const char* basis;
  /// Turns the field into a checkpoint's score, of which lower is better.
  double (*score)(double);
  /// The evaluation in a few words.
  std::string (*summary)(const Json&);
};

/// `count` items of an evaluation, of which the ranks together take `round` at a time.
struct Rounds {
  int64_t count = 0;
  int64_t round = 1;
  std::string label;  ///< For the progress line.
  EvaluationProgress& progress;
};

/// Calls `work` on every rank for each round, with the number of items before it, and shows the
/// progress. It leaves out the rounds whose `tally` an earlier attempt has kept; without one, the
/// caller keeps its own results. False if it has paused. Collective.
bool in_rounds(const Rounds& rounds, const std::optional<Tally>& tally, const Communicator& ranks,
               const std::function<void(int64_t done)>& work);

/// One pass over held-out samples.
struct Tour {
  std::shared_ptr<const SampleSource> samples;
  int64_t micro_batch = 1;
  at::Device device = at::kCPU;
  int workers = 2;
  std::string label;  ///< For the progress line.
  std::shared_ptr<EvaluationProgress> progress = std::make_shared<EvaluationProgress>();
};

/// Gives each micro-batch to `visit` on one rank. They are cut alike on any number of ranks, and
/// hold each sample once. `visit` leaves its results in `tally`. False if paused. Collective.
bool visit_batches(const Tour& tour, const Tally& tally, const Communicator& ranks,
                   const std::function<void(const Batch&)>& visit);

/// How many samples a rank holds at most during a `Tour`.
int64_t samples_in_tour(int64_t count, int64_t micro_batch, int64_t workers);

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
