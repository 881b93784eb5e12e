#include "datasets/video/record_shards.h"

#include "datasets/io/progress.h"
#include "datasets/shards/dataset.h"
#include "datasets/video/chat/llava.h"
#include "datasets/video/chat/stored_form.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kRecordShardBytes = int64_t{64} << 20;

[[noreturn]] void refuse_changed(const fs::path& file) {
  fail("{}: changed while it was being prepared; run the same command again", file);
}

ConversationRecord record_to_store(const VideoSurvey& survey, const SurveyedRecord& surveyed,
                                   std::string_view json) {
  LlavaRecord parsed = parse_llava_record(json);
  ConversationRecord record{parsed.id.empty() ? std::to_string(surveyed.number) : parsed.id,
                            std::move(parsed.kind), std::move(parsed.turns)};
  for (const int64_t i : surveyed.media) record.media.push_back(survey.media[i].number);
  return record;
}

/// The usable records, in the order of the sources.
std::vector<ShardEntry> spill_records(const VideoSurvey& survey, const OutputFolder& out,
                                      Progress& progress) {
  std::vector<ShardEntry> spills;
  ShardWriter shard(stored::fields());
  const auto flush = [&] {
    spills.push_back(out.write_spill(shard, fmt::format("records-{:05}", spills.size())));
    shard = ShardWriter(stored::fields());
  };
  auto surveyed = survey.records.begin();
  for (size_t number = 0; number < survey.sets.size(); ++number) {
    const MixtureSet& set = survey.sets[number];
    const auto is_due = [&] { return surveyed != survey.records.end() && surveyed->set == number; };
    visit_annotations(set, [&](size_t file, const AnnotationText& text) {
      if (!is_due() || surveyed->json_hash != checksum_bits(text.json))
        refuse_changed(set.files[file]);
      if (survey.is_usable(*surveyed)) {
        if (shard.bytes() >= kRecordShardBytes) flush();
        stored::add(shard, record_to_store(survey, *surveyed, text.json));
      }
      ++surveyed;
      progress.add(1);
    });
    if (is_due()) refuse_changed(set.files[surveyed->file]);
  }
  flush();
  return spills;
}

}  // namespace

void write_record_shards(const VideoSurvey& survey, const Division& division,
                         const OutputFolder& out, Manifest& manifest) {
  int64_t steps = std::ssize(survey.records);
  for (const auto& [split, records] : division.records) steps += std::ssize(records);
  Progress progress("writing conversations", steps, 1);
  const std::vector<ShardEntry> spills = spill_records(survey, out, progress);
  OpenFiles files;
  std::deque<ShardReader> readers;
  for (const ShardEntry& spill : spills) {
    readers.emplace_back(out.work_folder(), spill, stored::fields(), files);
  }
  const FieldReader conversations({std::string(stored::kConversation)}, spills, readers);
  const FieldReader media({std::string(stored::kMedia), ValueType::Int64}, spills, readers);

  const auto is_full = [](const ShardWriter& shard) { return shard.bytes() >= kRecordShardBytes; };
  for (const auto& split : division.records) {
    const std::vector<int64_t>& records = split.second;
    out.write_records(
        manifest, split.first, std::ssize(records), is_full, [&](ShardWriter& shard, int64_t i) {
          stored::add_record(shard, conversations.record(records[i]), media.record(records[i]));
          progress.add(1);
        });
  }
}

}  // namespace phasor
