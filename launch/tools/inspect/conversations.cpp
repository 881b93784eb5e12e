#include <algorithm>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/geometry.h"
#include "datasets/shards/dataset.h"
#include "datasets/video/chat/shard_format.h"
#include "launch/tools/inspect/inspect.h"

namespace phasor {
namespace {

constexpr int64_t kStripCount = 8;
constexpr int64_t kStripFrames = 8;
constexpr int64_t kStripSide = 128;
constexpr int64_t kStripCell = kStripSide + 4;

/// Its id, then the start of each of its first turns, on one line each.
std::vector<std::string> summary_of(const ConversationDataset& data,
                                    const ConversationRecord& record) {
  constexpr size_t kTurnsShown = 3;
  std::vector<std::string> texts{record.id};
  for (const Turn& turn :
       std::span(record.turns).first(std::min(record.turns.size(), kTurnsShown))) {
    std::string text;
    for (const TurnPart& part : turn.parts) {
      text += part.medium < 0                               ? part.text
              : data.is_video(record.media.at(part.medium)) ? "<video>"
                                                            : "<image>";
    }
    texts.push_back(std::move(text));
  }
  for (std::string& text : texts) {
    std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, ' ');
    const std::string start = fmt::format("{:.80}", text);
    if (start != text) text = start + "...";
  }
  return texts;
}

void draw_frame(Image& sheet, int64_t row, int64_t column, const Image& frame) {
  const auto [rows, columns] = frame.size();
  const auto fitted = [longer = std::max(rows, columns)](int64_t side) {
    return std::max<int64_t>(1, side * kStripSide / longer);
  };
  const Image tile = resize(frame, {fitted(rows), fitted(columns)}, Filter::Bicubic);
  const int64_t top = (row * kStripCell) + ((kStripCell - tile.size().rows) / 2);
  const int64_t left = (column * kStripCell) + ((kStripCell - tile.size().columns) / 2);
  for (int64_t y = 0; y < tile.size().rows; ++y) {
    std::copy_n(tile.row(y), tile.row_bytes(), sheet.row(top + y) + (3 * left));
  }
}

}  // namespace

bool holds_conversations(const fs::path& path) {
  return is_dataset(path) && read_manifest(path).kind == stored::kKind;
}

Json describe_conversations(const fs::path& folder, bool verify) {
  Json description = describe_dataset(folder, verify);
  const Dataset dataset(folder);
  if (const std::string name(stored::kSourcesFile); dataset.manifest().attachments.contains(name)) {
    description["sources"] = parse_json(dataset.attachment(name), (folder / name).string());
  }
  const ConversationDataset data(folder);
  description["example"] = fmt::format(
      "{}", fmt::join(summary_of(data, data.record(first_split(data.splits()), 0)), " | "));
  return description;
}

Json preview_conversations(const fs::path& folder, const fs::path& out) {
  const ConversationDataset data(folder);
  const int64_t strips = std::min(kStripCount, data.records(first_split(data.splits())));
  const int64_t columns = std::min(kStripFrames, data.frames());
  Image sheet({strips * kStripCell, columns * kStripCell});
  std::ranges::fill(sheet.bytes(), 255);
  Json rows = Json::array();
  for (int64_t row = 0; row < strips; ++row) {
    const ConversationRecord record = data.record(first_split(data.splits()), row);
    rows.push_back(summary_of(data, record));
    std::vector<std::string> frames;
    for (const int64_t medium : record.media) {
      std::ranges::copy(data.medium(medium).frames, std::back_inserter(frames));
    }
    const int64_t shown = std::min(columns, std::ssize(frames));
    for (int64_t i = 0; i < shown; ++i) {
      draw_frame(sheet, row, i, decode_image(frames[i * std::ssize(frames) / shown]));
    }
  }
  write_file_atomically(out, encode_png(sheet));
  return rows;
}

}  // namespace phasor
