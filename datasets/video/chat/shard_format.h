#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "datasets/shards/shard.h"
#include "datasets/video/chat/conversation_dataset.h"

/// How conversations lie in shards. The splits "train", "val" and "test" hold records, and the
/// split "media" the images and videos that they refer to. Each leaves the other's fields empty.
namespace phasor::stored {

inline constexpr std::string_view kKind = "video";
inline constexpr std::string_view kMediaSplit = "media";
/// The attachment that says what became of each source's records.
inline constexpr std::string_view kSourcesFile = "sources.json";

/// Of a record: JSON with its id, kind and turns, and the numbers of its media.
inline constexpr std::string_view kConversation = "conversation";
inline constexpr std::string_view kMedia = "media";
/// Of a medium: its encoded frames in a row, where each of them ends, and 1 for a video.
inline constexpr std::string_view kFrames = "frames";
inline constexpr std::string_view kFrameEnds = "frame_ends";
inline constexpr std::string_view kIsVideo = "is_video";

const std::vector<Field>& fields();

/// Without shards. `frames` are those of each video.
Manifest manifest_for(int64_t frames, int64_t videos, int64_t images);

Json turns_as_json(const Conversation& turns);

void add(ShardWriter& shard, const ConversationRecord& record);
void add(ShardWriter& shard, const StoredMedium& medium);

/// These take the bytes of the fields.
void add_record(ShardWriter& shard, std::string_view conversation, std::string_view media);
ConversationRecord read_record(std::string_view conversation, std::string_view media);
std::vector<std::string> cut_frames(std::string_view frames, std::string_view ends);

}  // namespace phasor::stored
