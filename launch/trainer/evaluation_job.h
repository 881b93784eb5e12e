#pragma once

#include "launch/trainer/job_setup.h"
#include "launch/trainer/saved_model.h"

namespace phasor {

/// One evaluation of a saved model, on a group of ranks. Every method is collective.
class EvaluationJob {
 public:
  /// Checks everything, but reads no weight. With `options.run`, the result is kept in that folder,
  /// which must not hold another.
  EvaluationJob(const fs::path& model, const Settings& changes, JobOptions options,
                Communicator ranks);

  const RunConfig& config() const { return saved_.config; }
  /// Whether the folder holds this result already.
  bool is_finished() const { return finished_; }

  /// The fields of `eval --dry-run --json`. Not collective.
  Json plan() const;

  /// `step`, `data_fingerprint` and `eval`; null if it was stopped.
  Json evaluate();

 private:
  void check_folder();
  Json evaluate_alone();
  Json evaluate_in_folder();
  void keep(Json results);

  JobOptions options_;
  Communicator ranks_;
  SavedModel saved_;
  std::unique_ptr<Evaluator> evaluator_;
  int64_t micro_batch_ = 1;
  Json subject_;  // what is evaluated on what, by content
  bool finished_ = false;
  MemoryPlan memory_;
};

/// `EvaluationJob::plan` as lines for people.
std::string evaluation_plan_text(const Json& plan);

}  // namespace phasor
