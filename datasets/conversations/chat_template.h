#pragma once

#include "datasets/conversations/chat.h"
#include "platform/core/json.h"

/// Chat formats as transformers stores them: Jinja templates. Phasor runs none.
namespace phasor {

/// The template in a tokenizer_config.json, or its default one of several; empty if it has none.
std::string chat_template_in(const Json& tokenizer_config);

/// The format and default system prompt that a template writes; nothing if it is not known. A model
/// without a template is a Vicuna or a Llama 2 Chat if one of its `names` says so, and otherwise
/// gets "simple".
std::optional<ChatOptions> recognise_chat(std::string_view chat_template,
                                          const std::vector<std::string>& names);

/// Words that tell a template from others: the special tokens that it names, or else its start.
std::string describe_chat_template(std::string_view chat_template);

/// The template with which `apply_chat_template` writes conversations as `chat` does.
std::string write_chat_template(const Chat& chat);

}  // namespace phasor
