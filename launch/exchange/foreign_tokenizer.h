#pragma once

#include <cstdint>
#include <string>

#include "datasets/tokenizers/tokenizer.h"
#include "platform/core/files.h"

namespace phasor {

/// Writes the tokenizer.json and tokenizer_config.json from which AutoTokenizer gives the ids of
/// `tokenizer`, which was made from `definition`.
void write_foreign_tokenizer(const fs::path& folder, const std::string& definition,
                             const Tokenizer& tokenizer, int64_t max_length);

}  // namespace phasor
