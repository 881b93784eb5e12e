#include <ATen/ATen.h>

#include "datasets/image/dense/average_precision.h"
#include "datasets/image/dense/drawing.h"
#include "datasets/io/bytes.h"
#include "launch/tasks/dense/scorers.h"

namespace phasor {
namespace {

/// Takes one image's [queries, ...]. Numbers are rounded here, so that the file gives the same AP.
std::vector<Detection> surest(const at::Tensor& logits, const at::Tensor& boxes, Extent size,
                              int64_t count) {
  const auto [values, places] =
      logits.nan_to_num(-INFINITY).flatten().topk(std::min(count, logits.numel()));
  const at::Tensor scores = values.cpu().to(at::kDouble).sigmoid();
  const at::Tensor chosen = places.cpu();
  const at::Tensor all = boxes.nan_to_num().cpu().to(at::kDouble);
  std::vector<Detection> found;
  for (int64_t i = 0; i < scores.size(0); ++i) {
    const int64_t place = chosen.data_ptr<int64_t>()[i];
    const double* box = all.data_ptr<double>() + (4 * (place / logits.size(1)));
    const auto hundredths = [&](int axis, double side) {
      const auto pixels = static_cast<double>(axis == 0 ? size.columns : size.rows);
      return std::round(100 * pixels *
                        std::clamp(box[axis] + (side * box[axis + 2] / 2), 0.0, 1.0));
    };
    const double left = hundredths(0, -1);
    const double top = hundredths(1, -1);
    const Box own{left / 100, top / 100, (hundredths(0, 1) - left) / 100,
                  (hundredths(1, 1) - top) / 100};
    if (own.width > 0 && own.height > 0)
      found.push_back(
          {own, std::round(scores.data_ptr<double>()[i] * 1e8) / 1e8, place % logits.size(1)});
  }
  return found;
}

void draw_boxes(Predictions& predictions, int64_t index, Extent size, const DenseEvalSet& eval_set,
                const std::vector<Detection>& found) {
  constexpr double kLeastScore = 0.3;
  std::optional<Image> truth = predictions.canvas(index);
  if (!truth) return;
  Image predicted = truth->copy();
  std::set<int64_t> shown;
  const double factor = static_cast<double>(predicted.size().rows + predicted.size().columns) /
                        static_cast<double>(size.rows + size.columns);
  const auto draw = [&](Image& image, const Box& box, int64_t label) {
    draw_box(image, {box.left * factor, box.top * factor, box.width * factor, box.height * factor},
             label);
    shown.insert(label);
  };
  for (const ObjectAnnotation& object : eval_set.read(index, /*with_image=*/false).objects) {
    if (object.is_crowd == 0) draw(*truth, object.box, static_cast<int64_t>(object.label));
  }
  for (const Detection& detection : found) {
    if (detection.score >= kLeastScore) draw(predicted, detection.box, detection.label);
  }
  predictions.add_drawing(index, *truth, predicted, shown);
}

}  // namespace

std::vector<Objects> objects_in(const Batch& batch) {
  const at::Tensor& counts = batch.host.at("objects");
  const at::IntArrayRef sizes(counts.data_ptr<int64_t>(), counts.numel());
  const TensorList boxes = batch.host.at("boxes").split_with_sizes(sizes);
  const TensorList labels = batch.host.at("labels").split_with_sizes(sizes);
  std::vector<Objects> objects(sizes.size());
  for (size_t image = 0; image < objects.size(); ++image)
    objects[image] = {boxes[image], labels[image]};
  return objects;
}

Json DetectScorer::operator()(const DenseEvalLoop& loop) const {
  Json own = Json::array();
  const auto add = [&](const Batch& batch) {
    const at::Tensor& pixels = batch.tensors.at("pixels.0");
    PassExtras extras;
    const BoxPredictions all = head.predict({model.maps_of(pixels, {}, extras),
                                             model.padded(extent_of(pixels)),
                                             {extent_of(pixels)}})
                                   .found;
    const BoxPredictions last{all.logits.slice(1, -1), all.boxes.slice(1, -1)};
    const auto index = batch.host.at("index").item<int64_t>();
    const int64_t* sides = batch.host.at("sizes").data_ptr<int64_t>();
    const std::vector<Detection> found =
        surest(last.logits[0][0], last.boxes[0][0], {sides[0], sides[1]}, detections);
    draw_boxes(loop.predictions, index, {sides[0], sides[1]}, loop.eval_set, found);
    const std::string_view bytes = bytes_of(found);
    own.push_back({index, matched_losses(last, objects_in(batch)).sum().item<double>(),
                   batch.counts.at("objects"), Json::binary({bytes.begin(), bytes.end()})});
  };
  if (!loop.visit({1}, {.lists = {&own}}, add)) return nullptr;

  std::vector<DetectedImage> images(loop.eval_set.size());
  std::vector<double> losses(loop.eval_set.size());
  int64_t objects = 0;
  for (const Json& one : gather_lists(own, loop.ranks)) {
    const auto index = one[0].get<size_t>();
    losses.at(index) = one[1];
    objects += one[2].get<int64_t>();
    const Json::binary_t& bytes = one[3].get_binary();
    images[index].detections.resize(bytes.size() / sizeof(Detection));
    std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(images[index].detections.data()));
  }
  std::string text;
  loop.ranks.on_root([&] {
    for (int64_t index = 0; index < loop.eval_set.size(); ++index) {
      AnnotatedImage record = loop.eval_set.read(index, /*with_image=*/false);
      images[index].id = record.id;
      images[index].objects = std::move(record.objects);
    }
    text = dump_json(score_boxes(images, data.classes().count()));
  });
  Json scores = Json::parse(loop.ranks.broadcast(text));
  if (scores["ap"].is_null()) scores["ap"] = 0.0;
  scores["loss"] = std::accumulate(losses.begin(), losses.end(), 0.0) /
                   static_cast<double>(std::max<int64_t>(1, objects));
  if (loop.predictions.keeps_files()) {
    scores["detections"] = loop.predictions.write(
        fmt::format("detections-{}.json", loop.resolution),
        [&] { return coco_results(images, data.category_ids()); }, loop.ranks);
  }
  return scores;
}

}  // namespace phasor
