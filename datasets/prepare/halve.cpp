#include "datasets/prepare/halve.h"

#include "datasets/prepare/output_folder.h"
#include "datasets/shards/dataset.h"
#include "datasets/shards/splits.h"
#include "platform/core/error.h"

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

void write_halves(const Dataset& data, const std::string& halved, const fs::path& folder) {
  Manifest manifest = data.manifest();
  std::map<std::string, FieldReader> fields;
  for (const Field& field : manifest.fields)
    fields.emplace(field.name, data.field(halved, field.name));
  const int64_t records = fields.begin()->second.record_count();
  if (records == 1 && manifest.kind != "text")
    fail("{}: its split {} has one record, too few to both tune and test on", data.folder(),
         halved);
  OutputFolder out(folder, {{"command", "arena"}, {"halved split", halved}});
  out.begin_unless_done(manifest.fingerprint());
  link_other_splits(data, halved, folder);
  manifest.splits.erase(halved);
  const auto write = [&](std::string_view split, int64_t first, int64_t end) {
    out.write_records(
        manifest, split, end - first,
        [](const ShardWriter& shard) { return shard.bytes() >= kHalvedShardBytes; },
        [&](ShardWriter& shard, int64_t index) {
          std::map<std::string, std::string> values;
          for (const auto& [name, field] : fields)
            values[name] =
                records == 1 ? half_of_document(field, first) : field.record(first + index);
          shard.add({values.begin(), values.end()});
        });
  };
  const int64_t all = std::max<int64_t>(records, 2);
  write("val", 0, all / 2);
  write("test", all / 2, all);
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
