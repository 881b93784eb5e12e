#pragma once

#include "datasets/video/chat/chat.h"
#include "models/language/generation.h"

namespace phasor {

/// What `phasor generate` asks of a task.
struct GenerationRequest {
  using Emit = std::function<void(int32_t)>;

  std::string prompt;
  bool chat = false;
  std::optional<std::string> video;
  std::string logits;  ///< A file for the prompt's logits, or empty.
  Sampling sampling;
  /// Reads the weights, which is slow, so the task checks the request first.
  std::function<void()> load_weights;
  /// Prints tokens as `draw` emits them: as a reply if there is a `Chat`.
  std::function<void(const Tokenizer&, const Chat*, const std::function<void(const Emit&)>& draw)>
      print;
};

}  // namespace phasor
