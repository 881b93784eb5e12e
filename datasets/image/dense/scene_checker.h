#pragma once

#include <mutex>
#include <set>

#include "datasets/image/codecs/orientation.h"
#include "datasets/image/dense/prepare.h"

namespace phasor {

/// Reads and checks the files of scenes, on any thread. An image with an EXIF orientation comes out
/// in the frame that its labels were drawn in: upright, unless their sizes show otherwise.
class SceneChecker {
 public:
  explicit SceneChecker(const SceneSurvey& survey);

  struct Result {
    SceneRecord record;
    std::set<int64_t> classes;
    std::string problem;
    bool is_rotated = false;
  };
  Result operator()(const FoundScene& scene) const;

 private:
  bool is_labelled_upright(Extent stored, Orientation orientation, Extent labelled) const;
  std::string relabelled(Mask mask, Extent size, std::set<int64_t>& classes) const;

  const SceneSurvey& survey_;
  std::vector<int> class_of_;  // by a mask's value; -1 for none
  mutable std::once_flag frames_compared_;
  mutable bool labels_ignore_exif_ = false;
};

}  // namespace phasor
