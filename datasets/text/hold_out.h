#pragma once

#include <cstdint>
#include <map>

#include "platform/core/json.h"

namespace phasor {

/// Which training documents go to validation instead. It goes by a hash of their content, so the
/// choice is the same for any order, format or tokenizer, and copies stay on one side.
struct HoldOut {
  /// Documents with a lower hash are held out.
  uint64_t threshold = 0;
  /// Or else this share at the end of every document.
  double tail = 0;

  static HoldOut by_hash(double fraction);
  bool operator==(const HoldOut&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HoldOut, threshold, tail)

/// What it takes to see whether `HoldOut::by_hash` serves a corpus. Bounded in size, and the same
/// in whatever order documents are added and censuses merged.
class Census {
 public:
  explicit Census(double fraction = 0) : fraction_(fraction) {}

  void add(uint64_t hash, int64_t tokens);
  void merge(const Census& other);

  /// `by_hash`, unless a small corpus gets less than half its share that way: then the documents
  /// next in line join. A corpus of so few documents that this would take most of it gives up the
  /// end of each instead.
  HoldOut decide() const;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Census, fraction_, tokens_, held_out_, next_in_line_)

 private:
  void queue(uint64_t hash, int64_t tokens);

  double fraction_;
  int64_t tokens_ = 0;
  int64_t held_out_ = 0;
  std::map<uint64_t, int64_t> next_in_line_;  // Tokens by hash.
};

}  // namespace phasor
