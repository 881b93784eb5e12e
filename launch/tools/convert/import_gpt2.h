#pragma once

#include <string>

#include "checkpoints/checkpoint.h"
#include "platform/config/settings.h"

namespace phasor {

/// A Hugging Face GPT-2 as a checkpoint of step 0, with its config and tokenizer. `source` is a
/// model's folder or `hf:OWNER/NAME`.
Checkpoint import_gpt2(const std::string& source, const Settings& changes = {});

}  // namespace phasor
