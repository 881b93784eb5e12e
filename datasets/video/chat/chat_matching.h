#pragma once

#include <functional>

#include "datasets/video/chat/chat.h"

namespace phasor {

/// The text that a model's template makes of each conversation, with the generation prompt after
/// one that ends in a question. None where the template declines the conversation.
using ChatRenderer =
    std::function<std::vector<std::optional<std::string>>(const std::vector<Conversation>&)>;

/// The format and default system prompt that write a set of probe conversations as `render` does.
/// If there is none, a UserError that starts with `origin` shows where the nearest differs.
ChatOptions match_chat(const ChatRenderer& render,
                       const std::shared_ptr<const Tokenizer>& tokenizer,
                       const std::string& origin);

}  // namespace phasor
