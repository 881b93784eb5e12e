#pragma once

#include <vector>

#include "datasets/video/chat/conversation.h"
#include "platform/core/json.h"

namespace phasor {

/// The place of an image or a video in a conversation.
struct MediaPlaceholder {
  bool is_video = false;
  /// Null unless a typed part names its own file.
  Json file;
};

struct Messages {
  /// Placeholders such as <image> are still in their text.
  Conversation turns;
  /// Of the typed parts, in order.
  std::vector<MediaPlaceholder> marks;
};

/// The conversation of a record, in any of the forms that docs/video.md lists. One that cannot be
/// trained on as its authors meant is a UserError.
Messages read_messages(const Json& record);

/// See `LlavaRecord::has_extended_keys`.
bool has_extended_keys(const Json& record);

}  // namespace phasor
