#pragma once

#include "datasets/video/chat/chat.h"
#include "launch/trainer/config/run_config.h"
#include "models/language/options.h"

namespace phasor {

/// The language model of a checkpoint, where `tower.*` and `connector.*` may stand beside it.
struct LanguageExport {
  const ExportRequest& target;
  /// Gives the encoding with its options, and which group of weights to take.
  const RunConfig& config;
  LanguageOptions model;
  /// The tokenizer's definition; empty if there is none.
  std::string tokenizer;
  /// Without it no chat template is written.
  std::optional<ChatOptions> chat;
  /// The tokens of a training sample.
  int64_t length = 0;
};

/// Writes into `folder`, which exists, what transformers' AutoModelForCausalLM and AutoTokenizer
/// load, with adapters merged. It holds one tensor at a time. A model that transformers would
/// compute differently on text is a UserError, before anything is written.
void write_language_model(const LanguageExport& request, const fs::path& folder);

}  // namespace phasor
