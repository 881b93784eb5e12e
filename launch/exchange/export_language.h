#pragma once

#include "datasets/conversations/chat.h"
#include "launch/run/run_config.h"
#include "models/language/options.h"

namespace phasor {

inline constexpr uint64_t kExportShardBytes = 5'000'000'000;

/// The language model of a checkpoint, where `tower.*` and `connector.*` may stand beside it.
struct LanguageExport {
  fs::path checkpoint;
  /// Gives the encoding with its options, and which group of weights to take.
  const RunConfig& config;
  LanguageOptions model;
  /// The tokenizer's definition; empty if there is none.
  std::string tokenizer;
  /// Without it no chat template is written.
  std::optional<ChatOptions> chat;
  /// The tokens of a training sample.
  int64_t length = 0;
  /// The most in a file, unless one tensor is larger.
  uint64_t shard_bytes = kExportShardBytes;
};

/// Writes into `folder`, which exists, what transformers' AutoModelForCausalLM and AutoTokenizer
/// load, with adapters merged. It holds one tensor at a time. A model that transformers would
/// compute differently on text is a UserError, before anything is written.
void write_language_model(const LanguageExport& request, const fs::path& folder);

/// The same for a text model, into a folder that appears whole or not at all.
void export_text_model(const fs::path& checkpoint, const RunConfig& config, const fs::path& out,
                       uint64_t shard_bytes = kExportShardBytes);

}  // namespace phasor
