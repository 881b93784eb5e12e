#pragma once

#include <cstdint>
#include <string>

#include "datasets/video/chat/chat.h"
#include "platform/core/json.h"

namespace phasor {

/// Writes the tokenizer.json and tokenizer_config.json from which AutoTokenizer gives the ids of
/// `tokenizer`, which was made from `definition`, and those of `chat`, which may be null. Returns
/// the keys of config.json that name tokens.
Json write_hf_tokenizer(const fs::path& folder, const std::string& definition,
                        const Tokenizer& tokenizer, const Chat* chat, int64_t max_length);

}  // namespace phasor
