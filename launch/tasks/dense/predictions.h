#pragma once

#include "datasets/image/dense/dense_dataset.h"
#include "launch/tasks/dense/dense_settings.h"

namespace phasor {

/// The files that an evaluation leaves: drawings, and whatever else its task writes.
class Predictions {
 public:
  /// It keeps nothing on the way, or without a folder.
  Predictions(const Evaluation& evaluation, const DenseEvalOptions& options,
              const DenseEvalSet& eval_set);

  /// A validation image at the size of a drawing, or none if it is not to be drawn.
  std::optional<Image> canvas(int64_t index) const;
  /// `labels` are the classes that the two show.
  void add_drawing(int64_t index, const Image& truth, const Image& predicted,
                   const std::set<int64_t>& labels);
  /// This rank's drawings so far, for a `Tally`.
  Json* drawn() { return &drawn_; }
  /// Writes all ranks' drawings and describes them; no more are made afterwards. Collective.
  Json finish_drawings(const Communicator& ranks);

  bool keeps_files() const { return !folder_.empty(); }
  /// Returns the file's path, from the run's folder if it is in that. Only the root makes
  /// `content`. Collective.
  std::string write(const std::string& name, const std::function<std::string()>& content,
                    const Communicator& ranks) const;

 private:
  const DenseEvalSet& eval_set_;
  fs::path folder_;
  fs::path shown_folder_;
  std::string prefix_;
  int64_t drawings_;
  Json drawn_ = Json::array();
};

}  // namespace phasor
