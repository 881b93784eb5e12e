#pragma once

#include <ATen/core/Tensor.h>

#include "platform/attention/tokens.h"

namespace phasor {

/// How the positions of a query and a key give an index.
enum class IndexRule : uint8_t {
  Distance,  ///< |query - key|
  Offset,    ///< query - key; in a table, 0 is the middle entry
  /// The same for rows and for columns, in a table [heads, rows, columns] with odd sides. Beyond
  /// the table, and for class tokens, nothing is added.
  GridOffset,
};

/// A bias on the scaled attention logits. With neither tensor defined, there is no bias.
struct LogitBias {
  IndexRule rule = IndexRule::Distance;
  at::Tensor slopes;  ///< fp32 [heads]: adds the slope times the index.
  at::Tensor table;   ///< fp32 [heads, entries]: adds the entry at the index, or the nearest one.

  /// Whether both hold the very same tensors.
  bool is_same(const LogitBias& other) const {
    return rule == other.rule && slopes.is_same(other.slopes) && table.is_same(other.table);
  }

  /// fp32 [..., heads] for int64 offsets of queries from keys. Not for `GridOffset`.
  at::Tensor by_offset(const at::Tensor& offset) const;
  /// fp32 [rows, heads, queries, keys].
  at::Tensor expand(const Tokens& tokens) const;
};

}  // namespace phasor
