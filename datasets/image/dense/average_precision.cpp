#include "datasets/image/dense/average_precision.h"

#include <fmt/format.h>

#include <array>
#include <numeric>

namespace phasor {
namespace {

constexpr size_t kThresholds = 10;
constexpr size_t kRecalls = 101;
constexpr size_t kMostDetections = 100;  // of one class in one image

struct AreaRange {
  const char* field;
  double least;
  double most;

  bool lacks(double area) const { return area < least || area > most; }
};

constexpr std::array<AreaRange, 4> kAreaRanges{{{"ap", 0, 1e10},
                                                {"ap_small", 0, 32 * 32},
                                                {"ap_medium", 32 * 32, 96 * 96},
                                                {"ap_large", 96 * 96, 1e10}}};

/// numpy.linspace(first, last, count)[index], with the same rounding, which decides values that
/// equal a threshold.
double spaced(double first, double last, size_t count, size_t index) {
  if (index + 1 == count) return last;
  const volatile double along =
      static_cast<double>(index) * ((last - first) / static_cast<double>(count - 1));
  return along + first;
}

/// Intersection over union; for a crowd, intersection over the detection's area.
double iou_of(const Box& found, const ObjectAnnotation& object) {
  const Box& box = object.box;
  const double width =
      std::min(found.left + found.width, box.left + box.width) - std::max(found.left, box.left);
  const double height =
      std::min(found.top + found.height, box.top + box.height) - std::max(found.top, box.top);
  if (width <= 0 || height <= 0) return 0;
  const double common = width * height;
  const double own = found.width * found.height;
  const double other = box.width * box.height;
  return common / (object.is_crowd != 0 ? own : own + other - common);
}

/// One image's objects and detections of one class, the detections by falling score.
struct ClassInImage {
  std::vector<ObjectAnnotation> objects;
  std::vector<Detection> detections;
};

enum class Outcome : uint8_t { Wrong, Right, Ignored };

struct MatchedDetection {
  double score;
  std::array<Outcome, kThresholds> outcomes;
};

/// COCO's greedy matching: each detection takes the unmatched object with the highest IoU. An
/// ignored object is matched only if no other fits, and a crowd can be matched many times. Returns
/// the number of objects that are not ignored.
int64_t match_detections(ClassInImage image, const AreaRange& range,
                         std::vector<MatchedDetection>& results) {
  const auto counts = [&](const ObjectAnnotation& object) {
    return object.is_crowd == 0 && !range.lacks(object.area);
  };
  const size_t counted =
      std::ranges::stable_partition(image.objects, counts).begin() - image.objects.begin();
  std::vector<std::array<bool, kThresholds>> taken(image.objects.size());
  std::vector<double> overlaps(image.objects.size());
  for (const Detection& detection : image.detections) {
    for (size_t i = 0; i < overlaps.size(); ++i)
      overlaps[i] = iou_of(detection.box, image.objects[i]);
    MatchedDetection& own = results.emplace_back(MatchedDetection{detection.score});
    for (size_t threshold = 0; threshold < kThresholds; ++threshold) {
      double best = spaced(0.5, 0.95, kThresholds, threshold);
      size_t match = SIZE_MAX;
      for (size_t i = 0; i < overlaps.size() && (i < counted || match >= counted); ++i) {
        if (taken[i].at(threshold) || overlaps[i] < best) continue;
        best = overlaps[i];
        match = i;
      }
      if (match != SIZE_MAX) taken[match].at(threshold) = image.objects[match].is_crowd == 0;
      const bool is_wrong =
          match == SIZE_MAX && !range.lacks(detection.box.width * detection.box.height);
      own.outcomes.at(threshold) = match < counted ? Outcome::Right
                                   : is_wrong      ? Outcome::Wrong
                                                   : Outcome::Ignored;
    }
  }
  return static_cast<int64_t>(counted);
}

struct Curve {
  double precision;  // the mean over the recalls
  double recall;
};

Curve curve_of(const std::vector<MatchedDetection>& results, size_t threshold, int64_t objects) {
  // The precision after each true positive.
  std::vector<double> precisions;
  double seen = 0;
  for (const MatchedDetection& own : results) {
    if (own.outcomes.at(threshold) != Outcome::Ignored) ++seen;
    if (own.outcomes.at(threshold) == Outcome::Right)
      precisions.push_back(static_cast<double>(precisions.size() + 1) / seen);
  }
  for (size_t i = precisions.size(); i > 1; --i)
    precisions[i - 2] = std::max(precisions[i - 2], precisions[i - 1]);
  const auto recall_of = [&](size_t right) {
    return static_cast<double>(right) / static_cast<double>(objects);
  };
  double sum = 0;
  size_t reached = 0;
  for (size_t step = 0; step < kRecalls; ++step) {
    while (reached < precisions.size() && recall_of(reached + 1) < spaced(0, 1, kRecalls, step))
      ++reached;
    if (reached < precisions.size()) sum += precisions[reached];
  }
  return {sum / kRecalls, recall_of(precisions.size())};
}

/// For each class, its images in the order of their ids, which decides between equal scores.
std::vector<std::map<int64_t, ClassInImage>> by_class(const std::vector<DetectedImage>& images,
                                                      int64_t classes) {
  std::vector<std::map<int64_t, ClassInImage>> all(classes);
  for (const DetectedImage& image : images) {
    for (const ObjectAnnotation& object : image.objects)
      all.at(static_cast<size_t>(object.label))[image.id].objects.push_back(object);
    std::vector<Detection> sorted = image.detections;
    std::ranges::stable_sort(sorted, std::greater(), &Detection::score);
    for (const Detection& detection : sorted) {
      std::vector<Detection>& own = all.at(detection.label)[image.id].detections;
      if (own.size() < kMostDetections) own.push_back(detection);
    }
  }
  return all;
}

Json mean_percent(const std::vector<double>& values) {
  if (values.empty()) return nullptr;
  return 100 * std::accumulate(values.begin(), values.end(), 0.0) /
         static_cast<double>(values.size());
}

}  // namespace

Json score_boxes(const std::vector<DetectedImage>& images, int64_t classes) {
  std::map<std::string, std::vector<double>> values{{"ap50", {}}, {"ap75", {}}, {"recall", {}}};
  Json result{{"classes", Json::array()}};
  for (const auto& of_class : by_class(images, classes)) {
    for (const AreaRange& range : kAreaRanges) {
      const bool is_all = &range == kAreaRanges.data();
      std::vector<MatchedDetection> results;
      int64_t objects = 0;
      for (const auto& [id, image] : of_class) objects += match_detections(image, range, results);
      std::ranges::stable_sort(results, std::greater(), &MatchedDetection::score);
      std::vector<double> own;
      for (size_t threshold = 0; objects > 0 && threshold < kThresholds; ++threshold) {
        const Curve curve = curve_of(results, threshold, objects);
        own.push_back(curve.precision);
        if (is_all) values["recall"].push_back(curve.recall);
      }
      values[range.field].insert(values[range.field].end(), own.begin(), own.end());
      if (!is_all) continue;
      result["classes"].push_back(mean_percent(own));
      if (own.empty()) continue;
      values["ap50"].push_back(own[0]);
      values["ap75"].push_back(own[5]);
    }
  }
  for (const auto& [field, own] : values) result[field] = mean_percent(own);
  return result;
}

std::string coco_results(const std::vector<DetectedImage>& images,
                         const std::vector<int64_t>& category_ids) {
  std::string text = "[";
  for (const DetectedImage& image : images) {
    for (const auto& [box, score, label] : image.detections) {
      text += fmt::format(R"({}{{"image_id":{},"category_id":{},"bbox":[{},{},{},{}],"score":{}}})",
                          text.size() > 1 ? ",\n" : "\n", image.id, category_ids.at(label),
                          box.left, box.top, box.width, box.height, score);
    }
  }
  return text + "\n]\n";
}

}  // namespace phasor
