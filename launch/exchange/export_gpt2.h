#pragma once

#include "platform/core/files.h"

namespace phasor {

/// Writes a checkpoint's model as a folder that transformers' GPT2LMHeadModel and AutoTokenizer
/// load. An encoding that cannot be exact there is a UserError.
void export_gpt2(const fs::path& checkpoint, const fs::path& out,
                 const std::string& group = "model");

}  // namespace phasor
