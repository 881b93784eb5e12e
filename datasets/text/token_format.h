#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "datasets/shards/manifest.h"

namespace phasor {

/// How a text data set stores tokens. A record is a document, end-of-text first.
struct TokenFormat {
  static constexpr std::string_view kKind = "text";
  static constexpr std::string_view kField = "tokens";
  static constexpr std::string_view kTokenizerFile = "tokenizer.json";

  int64_t vocabulary_size = 0;
  int32_t end_of_text = 0;

  ValueType type() const {
    return vocabulary_size <= (1 << 16) ? ValueType::UInt16 : ValueType::UInt32;
  }
  /// Appends `ids`, as values of that type, to `record`.
  void append(std::string& record, std::span<const int32_t> ids) const;
  /// The record of a document with these tokens.
  std::string document(std::span<const int32_t> ids) const;
  /// A manifest without shards.
  Manifest manifest() const;
};

}  // namespace phasor
