#pragma once

#include <functional>

#include "datasets/video/chat/chat.h"
#include "platform/core/json.h"

/// Chat formats as transformers stores them: Jinja templates.
namespace phasor {

/// The template in a tokenizer_config.json, or its default one of several; empty if it has none.
std::string chat_template_in(const Json& tokenizer_config, const std::string& origin);

/// The options for which `write_chat_template` gives exactly this text, if there are any.
std::optional<ChatOptions> exported_chat(std::string_view chat_template,
                                         const std::shared_ptr<const Tokenizer>& tokenizer);

/// The template with which `apply_chat_template` writes conversations as `chat` does.
std::string write_chat_template(const Chat& chat);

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
