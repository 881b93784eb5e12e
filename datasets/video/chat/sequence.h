#pragma once

#include <span>

#include "datasets/video/chat/chat.h"
#include "platform/attention/layout.h"

namespace phasor {

/// Tokens as a model reads them: runs of text, and the tokens of images and videos between them.
struct Sequence {
  std::vector<Segment> segments;
  /// Of the text alone.
  std::vector<int64_t> ids;
  /// Which medium each segment that is not text shows.
  std::vector<int64_t> media;
  /// The tokens that predict the assistant's, counted over all segments, and what they predict.
  std::vector<int64_t> predicting;
  std::vector<int64_t> targets;
  /// Whether a limit has left out some of the assistant's tokens.
  bool is_cut = false;

  int64_t tokens() const;
};

/// `media` has the tokens that each medium becomes. Nothing is predicted.
Sequence prompt_sequence(std::span<const int32_t> ids, std::span<const Segment> media);

/// Ends with the token that predicts the last of the assistant's within `limit` tokens. So a medium
/// is whole or absent, and a sequence with nothing to learn from is empty.
Sequence training_sequence(const ChatTokens& tokens, std::span<const Segment> media, int64_t limit);

}  // namespace phasor
