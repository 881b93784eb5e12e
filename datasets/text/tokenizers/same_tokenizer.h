#pragma once

#include "datasets/text/tokenizers/tokenizer.h"

namespace phasor {

/// Where a checkpoint keeps its tokenizer's definition.
inline constexpr const char* kTokenizerFile = "tokenizer.json";

/// Two definitions may differ in layout, or in what does not bear on ids, and still be one
/// tokenizer.
inline bool same_tokenizer(const std::string& first, const std::string& second,
                           int64_t vocabulary) {
  if (first == second) return true;
  const auto one = make_tokenizer(first, "the checkpoint's tokenizer");
  const auto other = make_tokenizer(second, "this run's tokenizer");
  for (int32_t id = 0; id < vocabulary; ++id) {
    if (one->decode({&id, 1}) != other->decode({&id, 1})) return false;
  }
  return true;
}

}  // namespace phasor
