#pragma once

#include <memory>

#include "datasets/text/tokenizers/bpe_definition.h"
#include "datasets/text/tokenizers/tokenizer.h"

namespace phasor {

/// Gives the ids of Hugging Face's `encode(text, add_special_tokens=False)` with
/// `encode_special_tokens` set. Invalid UTF-8 is a UserError.
std::unique_ptr<Tokenizer> make_bpe_tokenizer(BpeDefinition definition);

}  // namespace phasor
