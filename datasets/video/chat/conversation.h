#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace phasor {

/// A run of text, or the place of an image or a video.
struct TurnPart {
  std::string text;
  /// Which of the conversation's media stands here, from 0; negative for text.
  int64_t medium = -1;

  bool operator==(const TurnPart&) const = default;
};

enum class Role : uint8_t { System, User, Assistant };

struct Turn {
  Role role = Role::User;
  std::vector<TurnPart> parts;
  /// False for a reply that is only context, without loss.
  bool has_loss = true;

  bool operator==(const Turn&) const = default;
};

/// Perhaps a system turn, then the user and the assistant in turn, starting with either. Only the
/// user shows media, unless the assistant speaks alone.
using Conversation = std::vector<Turn>;

}  // namespace phasor
