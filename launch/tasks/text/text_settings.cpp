#include "launch/tasks/text/text_settings.h"

#include "launch/run/run_config.h"
#include "launch/tasks/text/evaluation_table.h"

namespace phasor {
namespace {

constexpr double kMaxLength = 1 << 20;

std::unique_ptr<TaskSettings> make_text_settings(const std::string& preset) {
  auto settings = std::make_unique<TextSettings>();
  settings->model.family = language_family_of(preset);
  return settings;
}

const TaskRegistration registration("text", {language_presets, make_text_settings,
                                             "data.sequence_length", "eval.lengths", "length"});

}  // namespace

void TextEvalOptions::declare(Keys& keys) {
  keys.add("eval.lengths", lengths, "Window lengths; empty for the training length")
      .between(1, kMaxLength)
      .may_change();
  keys.add("eval.tokens", tokens, "The most held-out tokens to score; 0 turns evaluation off")
      .at_least(0)
      .may_change();
  keys.add("eval.passkey_trials", passkey_trials, "Passkeys to retrieve at each length and depth")
      .between(0, 10000)
      .may_change();
  keys.add("eval.passkey_depths", passkey_depths, "Where they stand: 0 is the start of the text")
      .only_if("eval.passkey_trials", [this] { return passkey_trials > 0; })
      .between(0, 1)
      .may_change();
  keys.add("eval.choices", choices, "Multiple-choice questions, as HellaSwag's JSON Lines")
      .may_change();
}

void TextSettings::declare(Keys& keys) {
  keys.add("data.sequence_length", sequence_length, "Tokens per sample")
      .known_as({"seq_len", "seq_length", "block_size", "context_length", "max_length",
                 "max_seq_len", "max_seq_length", "length"})
      .between(1, kMaxLength);
  model.declare(keys);
  chat.declare(keys);
  for (const char* key : {"chat.format", "chat.system"}) keys.at(key).may_change().inherited();
  eval.declare(keys);
}

void TextSettings::check(const RunConfig& config) const { model.check(config.config); }

std::string TextSettings::table(const Json& result, bool in_detail) const {
  return evaluation_table(result, in_detail);
}

}  // namespace phasor
