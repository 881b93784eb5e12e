#include "tests/datasets/image/readers/sample_images.h"

#include "datasets/io/bytes.h"
#include "datasets/shards/dataset.h"

namespace phasor::test {

std::string image_spelling(std::string_view text) {
  return fmt::format("P5\n{} 1\n255\n{}", text.size(), text);
}

void write_images(const Folder& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) folder.write("source/" + name, image_spelling(name));
}

PrepareImagesOptions image_options(const Folder& folder) {
  return {.input = ImageSourceOptions{.sources = {folder / "source"}},
          .out = folder / "data",
          .val_fraction = 0,
          .threads = 2};
}

std::vector<std::string> stored_images(const fs::path& data, std::string_view split) {
  const Dataset dataset(data);
  const FieldReader field = dataset.field(split, "image");
  std::vector<std::string> images(field.record_count());
  for (int64_t i = 0; i < field.record_count(); ++i) images[i] = field.record(i);
  return images;
}

Labels stored_labels(const fs::path& data, std::string_view split) {
  const Dataset dataset(data);
  const FieldReader field = dataset.field(split, "label");
  Labels labels;
  int64_t index = 0;
  for (const std::string& image : stored_images(data, split)) {
    labels[image.substr(image.find("\n255\n") + 5)] = number_at<int32_t>(field.record(index++), 0);
  }
  return labels;
}

SplitSizes split_sizes(const fs::path& data) {
  const Json manifest = read_json(data / kManifestFile);
  SplitSizes sizes;
  for (const auto& [name, split] : manifest.at("splits").items()) sizes[name] = split.at("records");
  return sizes;
}

ClassMap stored_classes(const fs::path& data) {
  return ClassMap::parse(Dataset(data).attachment(ClassMap::kFile), data);
}

}  // namespace phasor::test
