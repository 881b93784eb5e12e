#pragma once

#include <string>

#include "checkpoints/checkpoint.h"
#include "platform/config/settings.h"

namespace phasor {

/// A Hugging Face Llama, Qwen2 or Qwen3 as a checkpoint of step 0, with its config, tokenizer and
/// chat format. `config_file` is the config.json of `source`, and `changes` may set `chat.*`. Each
/// weight is read only as the checkpoint is written, and keeps its type.
Checkpoint import_llama(const std::string& source, const fs::path& config_file,
                        const Settings& changes);

}  // namespace phasor
