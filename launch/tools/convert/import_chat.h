#pragma once

#include "datasets/video/chat/chat.h"

namespace phasor {

/// The table [chat] of the config of the model in `source`, a folder or `hf:OWNER/NAME`: how it was
/// taught to chat, with `changes` over that. A template that no format reproduces needs
/// `chat.format` among them.
std::string import_chat(const std::string& source,
                        const std::shared_ptr<const Tokenizer>& tokenizer, const Settings& changes);

/// The folder of `source`, with such files of its chat template as the hub, or else the cache, has.
fs::path chat_folder(const std::string& source);

}  // namespace phasor
