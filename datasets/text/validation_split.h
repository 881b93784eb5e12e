#pragma once

#include <cstdint>
#include <map>

#include "platform/core/json.h"

namespace phasor {

/// Decides which training documents move to validation. It uses a hash of their content, so the
/// choice does not depend on order, format or tokenizer, and duplicates land in the same split.
struct ValidationRule {
  /// Documents with a lower hash go to validation.
  uint64_t threshold = 0;
  /// Alternatively, this fraction at the end of every document goes to validation.
  double tail = 0;

  static ValidationRule by_hash(double fraction);
  bool operator==(const ValidationRule&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ValidationRule, threshold, tail)

/// Token counts that show whether `ValidationRule::by_hash` gives a corpus enough validation text.
/// Its size is bounded, and it does not depend on the order of `add` and `merge`.
class SplitStatistics {
 public:
  explicit SplitStatistics(double fraction = 0) : fraction_(fraction) {}

  void add(uint64_t hash, int64_t tokens);
  void merge(const SplitStatistics& other);

  /// `by_hash`, unless that gives less than half of the requested fraction: then the threshold
  /// rises to take in the next documents. If that would take most of the corpus, the end of each
  /// document is used instead.
  ValidationRule decide() const;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(SplitStatistics, fraction_, tokens_, val_tokens_, candidates_)

 private:
  void queue(uint64_t hash, int64_t tokens);

  double fraction_;
  int64_t tokens_ = 0;
  int64_t val_tokens_ = 0;
  std::map<uint64_t, int64_t> candidates_;  // Tokens by hash.
};

}  // namespace phasor
