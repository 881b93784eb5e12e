#include "datasets/video/chat/shard_format.h"

#include <algorithm>
#include <array>

#include "datasets/io/bytes.h"

namespace phasor::stored {
namespace {

/// In the order of `Role`.
constexpr std::array<std::string_view, 3> kRoleNames{"system", "user", "assistant"};

/// Turns without loss have a key of their own, so that a reader that does not know them fails
/// instead of training on them.
const char* parts_key(bool has_loss) { return has_loss ? "parts" : "context"; }

Turn read_turn(const Json& json) {
  const auto name = json.at("role").get<std::string>();
  Turn turn{static_cast<Role>(std::ranges::find(kRoleNames, name) - kRoleNames.begin())};
  turn.has_loss = !json.contains(parts_key(false));
  for (const Json& part : json.at(parts_key(turn.has_loss))) {
    turn.parts.push_back(part.is_string() ? TurnPart{.text = part.get<std::string>()}
                                          : TurnPart{.medium = part.get<int64_t>()});
  }
  return turn;
}

void add_fields(ShardWriter& shard, Record record) {
  for (const Field& field : fields()) record.try_emplace(field.name);
  shard.add(record);
}

}  // namespace

const std::vector<Field>& fields() {
  static const std::vector<Field> kFields{{std::string(kConversation), ValueType::UInt8},
                                          {std::string(kMedia), ValueType::Int64},
                                          {std::string(kFrames), ValueType::UInt8},
                                          {std::string(kFrameEnds), ValueType::Int64},
                                          {std::string(kIsVideo), ValueType::UInt8}};
  return kFields;
}

Manifest manifest_for(int64_t frames, int64_t videos, int64_t images) {
  Manifest manifest{.kind = std::string(kKind),
                    .fields = fields(),
                    .properties = {{"frames", frames}, {"videos", videos}, {"images", images}}};
  manifest.splits.try_emplace(std::string(kMediaSplit));
  return manifest;
}

Json turns_as_json(const Conversation& turns) {
  Json all = Json::array();
  for (const Turn& turn : turns) {
    Json parts = Json::array();
    for (const TurnPart& part : turn.parts) {
      parts.push_back(part.medium < 0 ? Json(part.text) : Json(part.medium));
    }
    all.push_back({{"role", kRoleNames.at(static_cast<size_t>(turn.role))},
                   {parts_key(turn.has_loss), std::move(parts)}});
  }
  return all;
}

void add(ShardWriter& shard, const ConversationRecord& record) {
  const std::string text =
      dump_json({{"id", record.id}, {"kind", record.kind}, {"turns", turns_as_json(record.turns)}});
  add_record(shard, text, bytes_of(record.media));
}

void add(ShardWriter& shard, const StoredMedium& medium) {
  std::string frames;
  std::vector<int64_t> ends;
  for (const std::string& frame : medium.frames) {
    frames += frame;
    ends.push_back(std::ssize(frames));
  }
  const std::string is_video(1, medium.is_video ? '\1' : '\0');
  add_fields(shard, {{kFrames, frames}, {kFrameEnds, bytes_of(ends)}, {kIsVideo, is_video}});
}

void add_record(ShardWriter& shard, std::string_view conversation, std::string_view media) {
  add_fields(shard, {{kConversation, conversation}, {kMedia, media}});
}

ConversationRecord read_record(std::string_view conversation, std::string_view media) {
  const Json json = parse_json(conversation, "a stored conversation");
  ConversationRecord record{json.at("id").get<std::string>(), json.at("kind").get<std::string>()};
  for (const Json& turn : json.at("turns")) record.turns.push_back(read_turn(turn));
  record.media = numbers_in<int64_t>(media);
  return record;
}

std::vector<std::string> cut_frames(std::string_view frames, std::string_view ends) {
  std::vector<std::string> each(ends.size() / sizeof(int64_t));
  for (size_t i = 0; i < each.size(); ++i) {
    const int64_t begin = i == 0 ? 0 : number_at<int64_t>(ends, i - 1);
    each[i] = frames.substr(begin, number_at<int64_t>(ends, i) - begin);
  }
  return each;
}

}  // namespace phasor::stored
