#pragma once

#include <mutex>
#include <set>

#include "datasets/image/codecs/orientation.h"
#include "datasets/image/dense/prepare.h"

namespace phasor {

/// Reads and checks an image and its annotations, on any thread. An image with an EXIF orientation
/// comes out in the frame that its labels were drawn in: upright, unless their sizes show
/// otherwise.
class AnnotationChecker {
 public:
  explicit AnnotationChecker(const DenseScan& scan);

  struct Result {
    AnnotatedImage record;
    std::set<int64_t> classes;
    std::string problem;
    bool is_rotated = false;
  };
  Result operator()(const AnnotatedFile& item) const;

 private:
  bool is_labelled_upright(Extent stored, Orientation orientation, Extent labelled) const;
  std::string relabelled(Mask mask, Extent size, std::set<int64_t>& classes) const;

  const DenseScan& scan_;
  std::vector<int> class_of_;  // by a mask's value; -1 for none
  mutable std::once_flag frames_compared_;
  mutable bool labels_ignore_exif_ = false;
};

}  // namespace phasor
