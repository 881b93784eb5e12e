#include "datasets/image/dense/annotation_checker.h"

#include "platform/core/error.h"
#include "platform/train/batch.h"

namespace phasor {
namespace {

Mask upright_mask(std::string_view bytes) {
  return upright(decode_mask(bytes), exif_orientation(bytes));
}

/// Whether the labels were made by a tool that ignores EXIF data. Only photographs that EXIF
/// rotates by 90 degrees can tell: some have labels of the stored size, and none of the upright
/// one.
bool labels_ignore_exif(const std::vector<AnnotatedFile>& items) {
  bool any_as_stored = false;
  for (const AnnotatedFile& item : items) {
    const std::string image = read_file(item.image, kMaxImageBytes);
    const Orientation orientation = exif_orientation(image);
    if (!orientation.swapped) continue;
    const std::string mask = item.mask.empty() ? "" : read_file(item.mask, kMaxImageBytes);
    try {
      Extent stored;
      decode_image(image, [&](Extent size) {
        stored = size;
        return Region{0, 0, {1, 1}};
      });
      const Extent labelled = item.mask.empty() ? item.size : upright_mask(mask).size;
      if (stored.rows == stored.columns) continue;
      if (labelled == orientation.applied_to(stored)) return false;
      any_as_stored = any_as_stored || labelled == stored;
    } catch (const UserError&) {
      continue;  // It is reported when this image is checked.
    }
  }
  return any_as_stored;
}

}  // namespace

AnnotationChecker::AnnotationChecker(const DenseScan& scan)
    : scan_(scan), class_of_(UINT16_MAX + 1, -1) {
  if (scan.kind != kSegmentKind) return;
  for (const int64_t value : scan.ignored) class_of_.at(value) = kIgnoredLabel;
  for (size_t label = 0; label < scan.category_ids.size(); ++label)
    class_of_.at(scan.category_ids[label]) = static_cast<int>(label);
}

AnnotationChecker::Result AnnotationChecker::operator()(const AnnotatedFile& item) const {
  // A failure to read may pass, so it stops the job and does not count against the image.
  Result result{item.record};
  result.record.image = read_file(item.image, kMaxImageBytes);
  const std::string mask = item.mask.empty() ? "" : read_file(item.mask, kMaxImageBytes);
  const fs::path* file = &item.image;
  try {
    std::string& image = result.record.image;
    const Extent stored = decode_image(image).size();
    const Orientation orientation = exif_orientation(image);
    file = &item.mask;
    Mask labels = item.mask.empty() ? Mask{item.size} : upright_mask(mask);
    file = &item.image;
    // A mask with an orientation of its own has just been rotated by it.
    result.is_rotated =
        !orientation.is_upright() && (!exif_orientation(mask).is_upright() ||
                                      is_labelled_upright(stored, orientation, labels.size));
    image = result.is_rotated ? upright_file(std::move(image)) : unclipped_grey(std::move(image));
    const Extent size = result.is_rotated ? orientation.applied_to(stored) : stored;
    if (item.size != Extent{} && item.size != size) {
      fail("it is {} pixels wide and {} high, and its annotations are for {} and {}", size.columns,
           size.rows, item.size.columns, item.size.rows);
    }
    for (const ObjectAnnotation& object : item.record.objects)
      result.classes.insert(static_cast<int64_t>(object.label));
    file = &item.mask;
    if (!item.mask.empty())
      result.record.mask = relabelled(std::move(labels), size, result.classes);
  } catch (const UserError& error) {
    return {.problem = fmt::format("{}: {}", *file, error.what())};
  }
  return result;
}

bool AnnotationChecker::is_labelled_upright(Extent stored, Orientation orientation,
                                            Extent labelled) const {
  if (labelled != Extent{} && orientation.applied_to(stored) != stored) return labelled != stored;
  std::call_once(frames_compared_, [&] { labels_ignore_exif_ = labels_ignore_exif(scan_.items); });
  return !labels_ignore_exif_;
}

std::string AnnotationChecker::relabelled(Mask mask, Extent size,
                                          std::set<int64_t>& classes) const {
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
          mask.labels[i], i % size.columns, i / size.columns, scan_.category_ids.size(),
          std::ranges::min(scan_.category_ids), std::ranges::max(scan_.category_ids));
    }
    if (std::exchange(last, label) != label && label != kIgnoredLabel) classes.insert(label);
    mask.labels[i] = static_cast<uint16_t>(label);
  }
  return encode_mask(mask);
}

}  // namespace phasor
