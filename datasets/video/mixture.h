#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "datasets/io/annotation_stream.h"
#include "datasets/video/prepare.h"

namespace phasor {

/// Annotation files that are cut to a subset and weighted together.
struct MixtureSet {
  std::string name;
  std::vector<fs::path> files;
  fs::path image_root;
  fs::path video_root;
  double folder_fps = 0;
  std::string split = "train";
  /// Relative to the other training sets'. All of them have one, or none.
  std::optional<double> weight;
  /// With a subset: how many records the files hold, how many are taken, and which.
  struct Subset {
    int64_t of = 0;
    int64_t taken = 0;
    uint64_t key = 0;
  };
  std::optional<Subset> subset;
};

/// The sets of a mixture file, by name. Other sources give the sets "train", "val" and "test", as
/// their names say. Files that are cut to a subset are read through, to count their records.
std::vector<MixtureSet> read_mixture(const PrepareVideoOptions& options);

/// Visits the records that a set takes, with the number of their file.
void visit_annotations(const MixtureSet& set,
                       const std::function<void(size_t file, const AnnotationText&)>& visit);

/// How many training records each set gives, repeats included, if it has `distinct` ones. The set
/// that is largest for its weight is not repeated, and nothing is dropped.
std::vector<int64_t> weighted_counts(const std::vector<MixtureSet>& sets,
                                     std::vector<int64_t> distinct);

}  // namespace phasor
