#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "datasets/text/tokenizers/tokenizer.h"

namespace phasor {

/// "Today" in Llama 3.1's system turn. A run must not depend on the day.
inline constexpr std::string_view kChatDate = "26 Jul 2024";

/// Fixed text with special tokens in it.
struct Markup {
  struct Piece {
    std::string text;    ///< Of a token, its name.
    int32_t token = -1;  ///< Negative for text.
  };

  std::vector<Piece> pieces;

  std::string text() const;
};

/// A model family's chat template. Both `Chat` and the exported Jinja template follow it.
struct ChatFormat {
  struct Frame {
    Markup before;
    Markup after;
  };

  std::string name;
  /// The system prompt of a conversation without one; empty for none.
  std::string system_prompt;
  Markup start;
  Frame system;
  Frame user;
  /// The text around a reply that is excluded from the loss.
  Frame assistant;
  /// Qwen3's empty <think> block, which opens the reply to the last question unless that has
  /// thoughts of its own. A format with one leaves out the thoughts of earlier replies.
  Markup last_opening;
  bool reads_thoughts = true;
  /// What the model itself writes around its words. It ends in the token that ends its turn.
  Frame reply;

  /// Drops white space around each turn.
  bool trims = false;
  /// Writes the system's frame even without a prompt.
  bool always_system = false;
  /// The system prompt and its frame, which has no special tokens, start the user's first turn.
  bool system_within_user = false;
  /// Leaves out what the system and the user write.
  bool only_media = false;
  /// The name of a special token that the tokenizer lacks, if there is one.
  std::string missing_token;

  /// Whether the token stands at the start, or in one of the frames.
  bool marks_turns(int32_t token) const;
};

std::vector<std::string> chat_format_names();

/// The format of that name, with the tokenizer's ids.
ChatFormat make_chat_format(std::string_view name, const Tokenizer& tokenizer);

}  // namespace phasor
