#include "datasets/prepare/halve.h"

#include "datasets/prepare/output_folder.h"
#include "datasets/shards/dataset.h"
#include "datasets/shards/splits.h"
#include "platform/core/error.h"
#include "platform/core/random.h"

namespace phasor {
namespace {

constexpr int64_t kHalvedShardBytes = int64_t{64} << 20;

void link_other_splits(const Dataset& data, const std::string& halved, const fs::path& folder) {
  for (const auto& [split, shards] : data.manifest().splits) {
    if (split == halved) continue;
    for (const ShardEntry& shard : shards) {
      const fs::path original = fs::canonical(data.folder() / shard.file);
      if (std::error_code broken; fs::equivalent(original, folder / shard.file, broken)) continue;
      fs::remove(folder / shard.file);
      fs::create_symlink(original, folder / shard.file);
    }
  }
}

/// A corpus of one file has one document to validate on. Both halves start as it does, with the
/// end-of-text token.
std::string half_of_document(const FieldReader& tokens, int64_t which) {
  const int64_t middle = tokens.value_count() / 2;
  return which == 0 ? tokens.values(0, middle)
                    : tokens.values(0, 1) + tokens.values(middle, tokens.value_count() - middle);
}

/// The records of each half, in their stored order. They are drawn, since that order may follow
/// the sources. Conversations about one video or image stay together.
std::array<std::vector<int64_t>, 2> draw_halves(const std::map<std::string, FieldReader>& fields) {
  const auto media = fields.find("media");
  std::map<std::string, int64_t> by_medium;
  std::vector<int64_t> groups(fields.begin()->second.record_count());
  int64_t count = 0;
  for (int64_t index = 0; index < std::ssize(groups); ++index) {
    const std::string shown = media == fields.end() ? "" : media->second.record(index);
    groups[index] = shown.empty() ? count : by_medium.emplace(shown, count).first->second;
    if (groups[index] == count) ++count;
  }
  std::array<std::vector<int64_t>, 2> halves;
  const RandomKey key = RandomKey(0).with("halves");
  for (int64_t index = 0; index < std::ssize(groups); ++index)
    halves.at(key.permute(groups[index], count) % 2).push_back(index);
  return halves;
}

void write_halves(const Dataset& data, const std::string& halved, const fs::path& folder) {
  Manifest manifest = data.manifest();
  std::map<std::string, FieldReader> fields;
  for (const Field& field : manifest.fields)
    fields.emplace(field.name, data.field(halved, field.name));
  auto halves = draw_halves(fields);
  const bool is_whole = halves[1].empty();
  if (is_whole && manifest.kind != "text")
    fail("{}: its split {} has one sample, too few to both tune and test on", data.folder(),
         halved);
  if (is_whole) halves[1] = halves[0];
  OutputFolder out(folder, {{"command", "arena"}, {"halved split", halved}});
  out.begin_unless_done(manifest.fingerprint());
  link_other_splits(data, halved, folder);
  manifest.splits.erase(halved);
  for (const int half : {0, 1}) {
    const std::vector<int64_t>& records = halves.at(half);
    out.write_records(
        manifest, half == 0 ? "val" : "test", std::ssize(records),
        [](const ShardWriter& shard) { return shard.bytes() >= kHalvedShardBytes; },
        [&](ShardWriter& shard, int64_t index) {
          std::map<std::string, std::string> values;
          for (const auto& [name, field] : fields)
            values[name] = is_whole ? half_of_document(field, half) : field.record(records[index]);
          shard.add({values.begin(), values.end()});
        });
  }
  std::map<std::string, std::string> attachments;
  for (const auto& [name, checksum] : manifest.attachments)
    attachments[name] = data.attachment(name);
  out.finish(manifest, attachments);
}

}  // namespace

fs::path with_val_and_test(const fs::path& source, const fs::path& copies) {
  const Dataset data(source);
  const Splits splits = filled_splits(data.manifest());
  if (splits.contains("val") && splits.contains("test")) return source;
  if (!splits.contains("val") && !splits.contains("test"))
    fail("{}: has no split but train; prepare it again with a --val-fraction", source);
  const std::string halved = splits.contains("val") ? "val" : "test";
  fs::path folder = copies / ("halved-" + data.manifest().fingerprint());
  if (fs::exists(folder / kManifestFile)) {
    link_other_splits(data, halved, folder);  // The source may have moved.
  } else {
    write_halves(data, halved, folder);
  }
  return folder;
}

}  // namespace phasor
