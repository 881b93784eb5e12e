#pragma once

#include "platform/core/json.h"

namespace phasor {

/// The tokenizer.json that gives the ids of SentencePiece's tokenizer.model at `path`, as changed
/// by transformers' tokenizer_config.json, which may be null. Anything but BPE with byte fallback
/// on unchanged text is a UserError that names it.
Json convert_sentencepiece_model(const fs::path& path, const Json& config);

}  // namespace phasor
