#pragma once

#include "datasets/conversations/chat.h"
#include "platform/core/json.h"

namespace phasor {

/// How the model in `source`, a folder or `hf:OWNER/NAME`, was taught to chat, with `changes` over
/// that. `config` is its config.json. A template that is not known needs `chat.format` among them.
ChatOptions import_chat(const std::string& source, const Json& config,
                        const std::shared_ptr<const Tokenizer>& tokenizer, const Settings& changes);

}  // namespace phasor
