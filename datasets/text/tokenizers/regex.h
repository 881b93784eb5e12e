#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace phasor {

/// A pattern as tokenizer.json writes it, for Oniguruma, run by PCRE2. Thread-safe.
class Regex {
 public:
  struct Match {
    size_t begin;
    size_t end;
  };

  /// Refuses a pattern that can match empty text, or that the two libraries read differently.
  Regex(std::string_view pattern, std::string_view origin);

  /// The first match at or after `from` in valid UTF-8; without one, an empty match at the end.
  Match find(std::string_view text, size_t from) const;

  /// The pattern that matches `text` itself.
  static std::string escape(std::string_view text);

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace phasor
