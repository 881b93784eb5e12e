#include "launch/tasks/dense/predictions.h"

#include <fmt/ranges.h>

#include "datasets/image/dense/drawing.h"

namespace phasor {

Predictions::Predictions(const Evaluation& evaluation, const DenseEvalOptions& options,
                         const DenseEvalSet& eval_set)
    : eval_set_(eval_set),
      shown_folder_(options.predictions.value_or("predictions")),
      prefix_(evaluation.file_prefix) {
  if (evaluation.occasion != Evaluation::Occasion::Periodic &&
      (options.predictions || !evaluation.run.empty()))
    folder_ = options.predictions.value_or(evaluation.run / shown_folder_);
  drawings_ = keeps_files() ? options.drawings : 0;
}

std::optional<Image> Predictions::canvas(int64_t index) const {
  constexpr double kLongerSide = 288;
  if (index >= drawings_) return std::nullopt;
  const Image image = decode_image(eval_set_.read(index).image);
  return resize(image, DenseImageOptions::fitted(image.size(), kLongerSide, kLongerSide),
                Filter::Bilinear);
}

void Predictions::add_drawing(int64_t index, const Image& truth, const Image& predicted,
                              const std::set<int64_t>& labels) {
  constexpr int kQuality = 88;
  Json classes = Json::array();
  for (const int64_t label : labels) {
    classes.push_back({{"name", eval_set_.data.classes().labels.at(label)},
                       {"colour", fmt::format("#{:02x}", fmt::join(class_colour(label), ""))}});
  }
  const std::string bytes = encode_jpeg(side_by_side(truth, predicted), kQuality);
  drawn_.push_back({{"index", index},
                    {"image", eval_set_.read(index, /*with_image=*/false).name},
                    {"classes", classes},
                    {"file", Json::binary({bytes.begin(), bytes.end()})}});
}

Json Predictions::finish_drawings(const Communicator& ranks) {
  drawings_ = 0;
  Json all = gather_lists(std::exchange(drawn_, Json::array()), ranks);
  std::ranges::sort(all.get_ref<Json::array_t&>(), {},
                    [](const Json& one) { return one["index"].get<int64_t>(); });
  for (Json& one : all) {
    const Json::binary_t bytes = one["file"].get_binary();
    one["file"] = write(
        fmt::format("drawing-{}.jpg", one["index"].get<int64_t>()),
        [&] { return std::string(bytes.begin(), bytes.end()); }, ranks);
  }
  return all;
}

std::string Predictions::write(const std::string& name, const std::function<std::string()>& content,
                               const Communicator& ranks) const {
  ranks.on_root([&] {
    create_folder(folder_);
    write_file_atomically(folder_ / (prefix_ + name), content());
  });
  return shown_folder_ / (prefix_ + name);
}

}  // namespace phasor
