#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoints/checkpoint.h"
#include "datasets/video/chat/chat.h"
#include "platform/config/settings.h"
#include "platform/core/json.h"

namespace phasor {

/// The model in `source`, as a checkpoint of step 0. `changes` settle what its files leave open.
Checkpoint import_model(const std::string& source, const Settings& changes);

/// A Hugging Face GPT-2 as a checkpoint of step 0, with its config and tokenizer. `source` is a
/// model's folder or `hf:OWNER/NAME`.
Checkpoint import_gpt2(const std::string& source, const Settings& changes = {});

/// A Hugging Face Llama, Qwen2 or Qwen3 as a checkpoint of step 0, with its config, tokenizer and
/// chat format. `config_file` is the config.json of `source`, and `changes` may set `chat.*`. Each
/// weight is read only as the checkpoint is written, and keeps its type.
Checkpoint import_llama(const std::string& source, const fs::path& config_file,
                        const Settings& changes);

/// A ViT or a Swin of transformers, timm or the RoPE-ViT code, or the image half of a CLIP, SigLIP
/// or EVA-CLIP, as a checkpoint of step 0 with its config and classes. `config` is the source's
/// config.json, or null. A model without a classifier gets one of a single class, all zeros.
Checkpoint import_vision(const std::string& source, const Json& config, const Settings& changes);

/// The table [chat] of the config of the model in `source`, a folder or `hf:OWNER/NAME`: how it was
/// taught to chat, with `changes` over that. A template that no format reproduces needs
/// `chat.format` among them.
std::string import_chat(const std::string& source,
                        const std::shared_ptr<const Tokenizer>& tokenizer, const Settings& changes);

/// The folder of `source`, with such files of its chat template as the hub, or else the cache, has.
fs::path chat_folder(const std::string& source);

/// Renders a chat template as transformers does, once with each object of `variables`, in the
/// sandbox of the jinja2 that `python3` has. None where it calls `raise_exception`. Any other
/// failure, and more than 10 s, 1 GiB or 65,536 characters, is a UserError that starts with
/// `origin`.
std::vector<std::optional<std::string>> render_jinja(const std::string& text, const Json& variables,
                                                     const std::string& origin);

}  // namespace phasor
