#include "datasets/io/progress.h"
#include "datasets/shards/dataset.h"
#include "datasets/video/chat/llava.h"
#include "datasets/video/chat/shard_format.h"
#include "datasets/video/write_shards.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kRecordShardBytes = int64_t{64} << 20;

[[noreturn]] void refuse_changed(const fs::path& file) {
  fail("{}: changed while it was being prepared; run the same command again", file);
}

ConversationRecord record_to_store(const VideoScan& scan, const ScannedRecord& scanned,
                                   std::string_view json) {
  LlavaRecord parsed = parse_llava_record(json);
  ConversationRecord record{parsed.id.empty() ? std::to_string(scanned.number) : parsed.id,
                            std::move(parsed.kind), std::move(parsed.turns)};
  for (const int64_t i : scanned.media) record.media.push_back(scan.media[i].number);
  return record;
}

/// The usable records, in the order of the sources.
std::vector<ShardEntry> spill_records(const VideoScan& scan, const OutputFolder& out,
                                      Progress& progress) {
  std::vector<ShardEntry> spills;
  ShardWriter shard(stored::fields());
  const auto flush = [&] {
    spills.push_back(out.write_spill(shard, fmt::format("records-{:05}", spills.size())));
    shard = ShardWriter(stored::fields());
  };
  auto scanned = scan.records.begin();
  for (size_t number = 0; number < scan.sets.size(); ++number) {
    const MixtureSet& set = scan.sets[number];
    const auto is_due = [&] { return scanned != scan.records.end() && scanned->set == number; };
    visit_annotations(set, [&](size_t file, const AnnotationText& text) {
      if (!is_due() || scanned->json_hash != checksum_bits(text.json))
        refuse_changed(set.files[file]);
      if (scan.is_usable(*scanned)) {
        if (shard.bytes() >= kRecordShardBytes) flush();
        stored::add(shard, record_to_store(scan, *scanned, text.json));
      }
      ++scanned;
      progress.add(1);
    });
    if (is_due()) refuse_changed(set.files[scanned->file]);
  }
  flush();
  return spills;
}

}  // namespace

void write_record_shards(const VideoScan& scan, const RecordSplits& record_splits,
                         const OutputFolder& out, Manifest& manifest) {
  int64_t steps = std::ssize(scan.records);
  for (const auto& [split, records] : record_splits.records) steps += std::ssize(records);
  Progress progress("writing conversations", steps, 1);
  const std::vector<ShardEntry> spills = spill_records(scan, out, progress);
  OpenFiles files;
  std::deque<ShardReader> readers;
  for (const ShardEntry& spill : spills) {
    readers.emplace_back(out.work_folder(), spill, stored::fields(), files);
  }
  const FieldReader conversations({std::string(stored::kConversation)}, spills, readers);
  const FieldReader media({std::string(stored::kMedia), ValueType::Int64}, spills, readers);

  const auto is_full = [](const ShardWriter& shard) { return shard.bytes() >= kRecordShardBytes; };
  for (const auto& split : record_splits.records) {
    const std::vector<int64_t>& records = split.second;
    out.write_records(
        manifest, split.first, std::ssize(records), is_full, [&](ShardWriter& shard, int64_t i) {
          stored::add_record(shard, conversations.record(records[i]), media.record(records[i]));
          progress.add(1);
        });
  }
}

}  // namespace phasor
