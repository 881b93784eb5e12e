#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/language/language_model.h"

namespace phasor {

/// The token ids of each row of a batch.
using TokenRows = std::vector<std::vector<int32_t>>;

/// Sequences that are fed to a model side by side and piece by piece, with a KV cache. A copy
/// continues independently, and shares the cache's memory until then. A layout that the encoding
/// cannot serve is a UserError.
class CachedBatch {
 public:
  /// Gives the hidden states [rows, new tokens, width] of a pass.
  using Forward = std::function<at::Tensor(Pass&)>;

  /// `positions` is empty for 0, 1, 2 and so on, or has for each row those of all tokens to come.
  explicit CachedBatch(const LanguageModel& model, int64_t rows = 1,
                       std::vector<std::vector<int64_t>> positions = {});

  /// At least one token for each row. The first call may give rows of different lengths, and pads
  /// them on the left. Later ones may not, since a sliding window would count that padding.
  void add(const TokenRows& ids);
  /// Adds the same segments to each row, for a model whose inputs are more than text.
  void add(std::span<const Segment> segments, const Forward& forward);

  const LanguageModel& model() const { return *model_; }
  int64_t rows() const { return std::ssize(segments_); }

  /// The logits of each row's next token, fp32 [rows, vocabulary].
  at::Tensor logits() const;
  /// The hidden states that predict each of `ids` with teacher forcing, row after row: [ids,
  /// width]. Rows may differ in length, and the batch stays as it is.
  at::Tensor hidden_along(const TokenRows& ids) const;

 private:
  enum class PaddingSide : uint8_t { Left, Right };

  void extend(int64_t row, const Segment& segment);
  Layout layout() const;
  /// The hidden states of the new tokens, or [rows, width] of `only_last` in each row.
  at::Tensor run(const Forward& forward, bool only_last);
  at::Tensor run_padded(const TokenRows& ids, PaddingSide side);

  const LanguageModel* model_;
  std::vector<std::vector<int64_t>> positions_;
  std::vector<std::vector<Segment>> segments_;
  DecodeState state_;
  at::Tensor last_;  // [rows, width]
};

}  // namespace phasor
