#include "datasets/scene_sources/scene_checker.h"

#include "datasets/images/exif.h"
#include "platform/core/error.h"
#include "platform/train/batch.h"

namespace phasor {

SceneChecker::SceneChecker(const SceneSurvey& survey)
    : survey_(survey), class_of_(UINT16_MAX + 1, -1) {
  if (survey.kind != kSegmentKind) return;
  for (const int64_t value : survey.ignored) class_of_.at(value) = kIgnoredLabel;
  for (size_t label = 0; label < survey.category_ids.size(); ++label)
    class_of_.at(survey.category_ids[label]) = static_cast<int>(label);
}

SceneChecker::Result SceneChecker::operator()(const FoundScene& scene) const {
  // A failure to read may pass, so it stops the job and does not count against the image.
  Result result{scene.record};
  result.record.image = read_file(scene.image, kMaxImageBytes);
  const std::string mask = scene.mask.empty() ? "" : read_file(scene.mask, kMaxImageBytes);
  const fs::path* file = &scene.image;
  try {
    const Extent size = decode_image(result.record.image).size();
    if (scene.size != Extent{} && scene.size != size) {
      fail("it is {} pixels wide and {} high, and its annotations are for {} and {}", size.columns,
           size.rows, scene.size.columns, scene.size.rows);
    }
    for (const SceneObject& object : scene.record.objects)
      result.classes.insert(static_cast<int64_t>(object.label));
    file = &scene.mask;
    if (!scene.mask.empty())
      result.record.mask = relabelled(decode_mask(mask), size, result.classes);
  } catch (const UserError& error) {
    return {.problem = fmt::format("{}: {}{}", *file, error.what(),
                                   is_turned_by_exif(result.record.image)
                                       ? "; the image has an EXIF rotation, which is not applied"
                                       : "")};
  }
  return result;
}

std::string SceneChecker::relabelled(Mask mask, Extent size, std::set<int64_t>& classes) const {
  if (mask.size != size) {
    fail("this mask is {} pixels wide and {} high, and its image {} and {}", mask.size.columns,
         mask.size.rows, size.columns, size.rows);
  }
  int last = -1;
  for (int64_t i = 0; i < size.area(); ++i) {
    const int label = class_of_[mask.labels[i]];
    if (label < 0) {
      fail(
          "the label {} at x = {}, y = {} is out of range: it is neither among the {} of "
          "--labels, from {} to {}, nor in --ignore",
          mask.labels[i], i % size.columns, i / size.columns, survey_.category_ids.size(),
          std::ranges::min(survey_.category_ids), std::ranges::max(survey_.category_ids));
    }
    if (std::exchange(last, label) != label && label != kIgnoredLabel) classes.insert(label);
    mask.labels[i] = static_cast<uint16_t>(label);
  }
  return encode_mask(mask);
}

}  // namespace phasor
