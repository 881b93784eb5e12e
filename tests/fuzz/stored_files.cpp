#include <ATen/ATen.h>

#include "checkpoints/checkpoint.h"
#include "checkpoints/formats/safetensors.h"
#include "checkpoints/formats/torch_file.h"
#include "checkpoints/reader.h"
#include "datasets/shards/dataset.h"
#include "datasets/text/synthetic.h"
#include "platform/core/checksum.h"
#include "tests/checkpoints/formats/sample_pickle.h"
#include "tests/fuzz/parsers.h"

namespace phasor::test {
namespace {

using Samples = std::vector<std::string>;
constexpr uint64_t kSampleBytes = 1 << 20;

NamedTensors few_tensors() {
  return {{"a", at::ones({2, 3})},
          {"b", at::ones({}, at::kBFloat16)},
          {"c", at::ones({0, 4}, at::kLong)}};
}

Samples safetensors_samples(const Folder& scratch) {
  write_safetensors(scratch / "sample", few_tensors());
  return {read_file(scratch / "sample", kSampleBytes)};
}

Samples pickle_samples(const Folder& scratch) {
  const PickledView view{.more_entries = pickled_text("args") + "cargparse\nNamespace\n)\x81}" +
                                         pickled_text("model") + pickled_text("deit") + "sb"};
  return {view.unzipped(), read_file(view.save(scratch, /*zipped=*/true), kSampleBytes)};
}

void read_weight_pickle(const std::string& bytes, const Folder& scratch) {
  TorchFile file(scratch.write("w.pth", bytes));
  for (const auto& [name, entry] : file.entries()) file.read(name);
  file.note("args.model");
}

Samples checkpoint_samples(const Folder& scratch) {
  write_checkpoint(scratch / "checkpoint", {.step = 1,
                                            .state = Json::object(),
                                            .groups = {{"model", few_tensors()}},
                                            .files = {{"config.toml", "seed = 1"}}});
  return {read_file(scratch / "checkpoint/manifest.json", kSampleBytes)};
}

/// With its checksum put right, or nothing behind that check would be reached.
void read_checkpoint_with(const std::string& manifest, const Folder& scratch) {
  Json json = parse_json(manifest, "manifest.json");
  if (json.is_object()) {
    json.erase("xxh3");
    json["xxh3"] = checksum_of(dump_json(json));
  }
  scratch.write("checkpoint/manifest.json", dump_json(json));
  CheckpointReader(scratch / "checkpoint").read("model");
  read_checkpoint(scratch / "checkpoint", {"model"});
  verify_checkpoint(scratch / "checkpoint");
}

Samples dataset_samples(const Folder& scratch) {
  prepare_synthetic({.out = scratch / "data", .documents = 3});
  return {read_file(scratch / "data/manifest.json", kSampleBytes)};
}

void read_records(const fs::path& folder) {
  describe_dataset(folder, /*verify=*/false);
  const Dataset data(folder);
  for (const Field& field : data.manifest().fields) {
    const FieldReader reader = data.field("train", field.name);
    for (int64_t i = 0; i < reader.record_count(); ++i) reader.record(i);
    reader.values(0, reader.value_count());
  }
}

fs::path first_shard(const Folder& scratch) {
  return scratch / "data" / read_manifest(scratch / "data").splits.at("train").at(0).file;
}

}  // namespace

const std::map<std::string, FuzzedParser>& stored_file_parsers() {
  static const std::map<std::string, FuzzedParser> all{
      {"safetensors",
       {safetensors_samples,
        [](const std::string& bytes, const Folder& scratch) {
          read_safetensors(scratch.write("a", bytes));
        }}},
      {"pickle", {pickle_samples, read_weight_pickle}},
      {"checkpoint", {checkpoint_samples, read_checkpoint_with}},
      {"dataset",
       {dataset_samples,
        [](const std::string& bytes, const Folder& scratch) {
          read_records(scratch.write("data/manifest.json", bytes).parent_path());
        }}},
      {"shard",
       {[](const Folder& scratch) {
          dataset_samples(scratch);
          return Samples{read_file(first_shard(scratch), kSampleBytes)};
        },
        [](const std::string& bytes, const Folder& scratch) {
          read_records(scratch.write(first_shard(scratch), bytes).parent_path());
        }}}};
  return all;
}

}  // namespace phasor::test
