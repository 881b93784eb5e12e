#pragma once

#include "launch/tasks/text/multiple_choice.h"
#include "launch/tasks/text/passkey.h"
#include "launch/tasks/text/text_settings.h"

namespace phasor {

/// The evaluations beside perplexity that a config asks for.
class TextBenchmarks {
 public:
  /// Reads and checks what they need. `tokenizer` is a definition, and may be empty.
  TextBenchmarks(const TextEvalOptions& options, const std::string& tokenizer,
                 const Config& config);

  bool any() const { return passkey_ || choices_; }
  std::string choices_fingerprint() const { return choices_ ? choices_->fingerprint() : ""; }

  /// `result` with the fields `passkey` and `choices`. Null if that is, or if paused.
  /// Collective.
  Json added_to(Json result, const LanguageModel& model, const TextEvaluation& evaluation,
                const Communicator& ranks) const;

 private:
  std::optional<PasskeyTest> passkey_;
  std::optional<MultipleChoice> choices_;
};

}  // namespace phasor
