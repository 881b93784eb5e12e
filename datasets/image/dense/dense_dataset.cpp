#include "datasets/image/dense/dense_dataset.h"

#include <ranges>

#include "datasets/io/bytes.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {

void AnnotatedImage::add_to(ShardWriter& shard, std::string_view kind) const {
  if (kind == kSegmentKind) {
    shard.add({{"name", name}, {"image", image}, {"mask", mask}});
  } else {
    shard.add({{"name", name},
               {"image", image},
               {"id", bytes_of(std::span(&id, 1))},
               {"objects", bytes_of(objects)}});
  }
}

Manifest DenseDataset::manifest_for(std::string_view kind,
                                    const std::vector<int64_t>& category_ids) {
  Manifest manifest{
      .kind = std::string(kind),
      .fields = {{"name", ValueType::UInt8}, {"image", ValueType::UInt8}},
      .properties = {{"classes", category_ids.size()}, {"category_ids", category_ids}}};
  if (kind == kSegmentKind) {
    manifest.fields.push_back({"mask", ValueType::UInt8});
  } else {
    manifest.fields.insert(manifest.fields.end(),
                           {{"id", ValueType::Int64}, {"objects", ValueType::Float64}});
  }
  return manifest;
}

DenseDataset::DenseDataset(const fs::path& folder, std::string_view kind)
    : dataset_(std::make_shared<Dataset>(folder)) {
  const Manifest& manifest = dataset_->manifest();
  if (manifest.kind != kind) {
    fail(
        R"({}: expected a data set from `phasor prepare {}`, of the kind "{}", found the kind "{}")",
        folder, kind == kSegmentKind ? "ade20k" : "coco", kind, manifest.kind);
  }
  classes_ = ClassMap::parse(dataset_->attachment(ClassMap::kFile), folder / ClassMap::kFile);
  category_ids_ = manifest.properties.value("category_ids", category_ids_);
  if (std::ssize(category_ids_) != classes_.count())
    fail("{}: damaged: it has {} classes and {} category_ids", folder, classes_.count(),
         category_ids_.size());
  for (const auto& [split, shards] : manifest.splits) {
    for (const Field& field : manifest_for(kind, {}).fields)
      splits_[split].emplace(field.name, dataset_->field(split, field.name));
  }
}

int64_t DenseDataset::images(std::string_view split) const {
  return splits_.find(split)->second.at("name").record_count();
}

std::vector<int64_t> DenseDataset::choose(std::string_view split, int64_t count,
                                          bool spread) const {
  const FieldReader& names = splits_.find(split)->second.at("name");
  const bool hashes = spread && count < names.record_count();
  std::vector<std::pair<uint64_t, int64_t>> order(names.record_count());
  for (int64_t index = 0; index < names.record_count(); ++index)
    order[index] = {hashes ? checksum_bits(names.record(index)) : 0, index};
  std::ranges::sort(order);
  std::vector<int64_t> chosen;
  for (const auto& [hash, index] : order | std::views::take(count)) chosen.push_back(index);
  std::ranges::sort(chosen);
  return chosen;
}

AnnotatedImage DenseDataset::read(std::string_view split, int64_t index, bool with_image) const {
  const Split& fields = splits_.find(split)->second;
  AnnotatedImage record{fields.at("name").record(index),
                        with_image ? fields.at("image").record(index) : ""};
  if (fields.contains("mask")) {
    record.mask = fields.at("mask").record(index);
    return record;
  }
  record.id = number_at<int64_t>(fields.at("id").values(index, 1), 0);
  record.objects = numbers_in<ObjectAnnotation>(fields.at("objects").record(index));
  return record;
}

}  // namespace phasor
