#pragma once

#include <cstdint>
#include <vector>

namespace phasor {

/// One rule of byte-pair encoding: the tokens `left` and `right`, side by side, become `merged`.
struct Merge {
  int32_t left;
  int32_t right;
  int32_t merged;
};

class MergeTable {
 public:
  /// Earlier rules go first.
  explicit MergeTable(const std::vector<Merge>& merges);

  /// Applies the first rule that fits, at its leftmost place, until none does. O(n log n).
  void apply(std::vector<int32_t>& tokens) const;

 private:
  struct Slot {
    int32_t left = -1;
    int32_t right = -1;
    int32_t rank = -1;  ///< Negative while the slot is free.
    int32_t merged = -1;
  };
  /// The slot that holds a pair, or the free one where it would go.
  size_t slot_of(int32_t left, int32_t right) const;

  std::vector<Slot> slots_;
};

}  // namespace phasor
