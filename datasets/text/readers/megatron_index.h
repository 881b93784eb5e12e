#pragma once

#include <cstdint>
#include <optional>

#include "platform/core/input_file.h"

namespace phasor {

/// The .idx beside a .bin of Megatron-LM, which gives the type of its tokens and their documents.
class MegatronIndex {
 public:
  /// The index beside a file of tokens, if there is one.
  static std::optional<fs::path> beside(const fs::path& tokens);

  explicit MegatronIndex(const fs::path& path);

  /// In bytes.
  int64_t width() const { return width_; }
  bool is_signed() const { return is_signed_; }
  int64_t tokens() const { return tokens_; }

  /// The first token after `token` that starts a document, or else `tokens()`. The argument must
  /// not fall from call to call.
  int64_t start_after(int64_t token);

 private:
  template <class T>
  T number(int64_t offset) const;
  int64_t start_of_sequence(int64_t sequence) const;

  InputFile file_;
  int64_t width_ = 0;
  bool is_signed_ = false;
  int64_t sequences_ = 0;
  int64_t documents_ = 0;
  int64_t tokens_ = 0;
  int64_t next_document_ = 0;
};

}  // namespace phasor
