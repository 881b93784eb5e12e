#pragma once

#include <map>

#include "datasets/image/codecs/codec.h"
#include "datasets/video/chat/conversation_dataset.h"
#include "datasets/video/prepare.h"
#include "tests/datasets/video/sample_videos.h"

namespace phasor::test {

/// Reads `source` in the folder into its subfolder "out", and holds nothing out.
inline PrepareVideoOptions video_options(const Folder& folder, const std::string& source) {
  return {.sources = {folder / source}, .out = folder / "out", .frames = 4, .val_fraction = 0};
}

/// Writes PREFIX.json, whose records PREFIX0, PREFIX1 and so on show the numbered frame of their
/// number modulo `images`.
inline void write_image_records(const Folder& folder, const std::string& prefix, int count,
                                int images) {
  Json records = Json::array();
  for (int i = 0; i < count; ++i) {
    const std::string name = fmt::format("{}/{}.png", prefix, i % images);
    if (i < images) folder.write(name, encode_png(numbered_frame(i)));
    records.push_back(
        llava_record(prefix + std::to_string(i), "<image>\nWhat?", {{"image", name}}));
  }
  folder.write(prefix + ".json", records.dump());
}

/// By id.
inline std::multimap<std::string, ConversationRecord> stored_records(const fs::path& out,
                                                                     std::string_view split) {
  const ConversationDataset data(out);
  std::multimap<std::string, ConversationRecord> records;
  for (int64_t i = 0; i < data.records(split); ++i) {
    const ConversationRecord record = data.record(split, i);
    records.emplace(record.id, record);
  }
  return records;
}

}  // namespace phasor::test
