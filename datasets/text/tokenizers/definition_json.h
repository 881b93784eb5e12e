#pragma once

#include <string_view>

#include "platform/core/error.h"
#include "platform/core/json.h"

/// What the readers and writers of tokenizer.json share.
namespace phasor {

/// Whether an option is there, and other than false, zero or empty.
inline bool has_option(const Json& object, const char* key) {
  const Json& value = member_or_null(object, key);
  return !value.is_null() && value != false && value != Json("") && value != 0;
}

[[noreturn]] inline void refuse_tokenizer(std::string_view origin, std::string_view what) {
  fail(
      "{}: {} is not supported; Phasor reads byte-level BPE, such as GPT-2's, and SentencePiece's "
      "BPE with byte fallback, such as Llama 2's",
      origin, what);
}

/// An item of `added_tokens`, with all the fields that Hugging Face requires.
inline Json special_token_entry(int32_t id, std::string_view name) {
  return {{"id", id},        {"content", name}, {"special", true},    {"single_word", false},
          {"lstrip", false}, {"rstrip", false}, {"normalized", false}};
}

}  // namespace phasor
