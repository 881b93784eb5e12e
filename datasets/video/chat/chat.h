#pragma once

#include <memory>
#include <optional>
#include <span>

#include "datasets/text/tokenizers/tokenizer.h"
#include "datasets/video/chat/chat_format.h"
#include "datasets/video/chat/conversation.h"
#include "platform/config/config.h"

namespace phasor {

struct ChatOptions {
  std::string format = "simple";
  /// Unset for the format's default, and empty for none. A conversation's own takes its place.
  std::optional<std::string> system;
  /// False for a run that started while Qwen3's <think> in a reply was taken as plain text.
  bool reads_thoughts = true;

  void declare(Keys& keys);
};

struct ChatTokens {
  std::vector<int32_t> ids;  ///< Medium k stands as the one id -1 - k.
  /// The loss mask: 1 for the assistant's words and the token that ends its turn.
  std::vector<uint8_t> supervised;
};

/// Turns conversations into tokens. Several threads may use one at once.
class Chat {
 public:
  /// Refuses `chat.format` if the tokenizer lacks the format's special tokens.
  Chat(const ChatOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
       const Config& config);

  /// If the last turn is the user's, the ids end with what opens the assistant's reply, and the
  /// ids of the conversation with any reply start with them, unless that reply has Qwen3's
  /// thoughts.
  ChatTokens encode(const Conversation& conversation) const;
  /// What `encode` tokenizes, with special tokens by name and without the media.
  std::string text(const Conversation& conversation) const;
  /// The token that `encode` ends a reply with.
  int32_t end_of_reply() const { return format_.reply.after.pieces.back().token; }
  /// That one, or any that ends a text.
  bool ends_reply(int32_t id) const;
  /// The text of generated ids up to the end of the reply, trimmed.
  std::string reply_text(std::span<const int32_t> ids) const;

  const Tokenizer& tokenizer() const { return *tokenizer_; }
  /// Fitted to the tokenizer, with the system prompt that the options chose.
  const ChatFormat& format() const { return format_; }

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  ChatFormat format_;
};

}  // namespace phasor
