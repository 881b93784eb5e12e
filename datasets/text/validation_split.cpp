#include "datasets/text/validation_split.h"

#include <iterator>

namespace phasor {
namespace {

constexpr size_t kCandidates = 64;

}  // namespace

ValidationRule ValidationRule::by_hash(double fraction) {
  return {static_cast<uint64_t>(fraction * 0x1p64)};
}

void SplitStatistics::queue(uint64_t hash, int64_t tokens) {
  if (candidates_.size() == kCandidates && hash > candidates_.rbegin()->first) return;
  candidates_[hash] += tokens;
  if (candidates_.size() > kCandidates) candidates_.erase(std::prev(candidates_.end()));
}

void SplitStatistics::add(uint64_t hash, int64_t tokens) {
  tokens_ += tokens;
  if (hash < ValidationRule::by_hash(fraction_).threshold) {
    val_tokens_ += tokens;
  } else {
    queue(hash, tokens);
  }
}

void SplitStatistics::merge(const SplitStatistics& other) {
  tokens_ += other.tokens_;
  val_tokens_ += other.val_tokens_;
  for (const auto& [hash, tokens] : other.candidates_) queue(hash, tokens);
}

ValidationRule SplitStatistics::decide() const {
  ValidationRule rule = ValidationRule::by_hash(fraction_);
  const auto total = static_cast<double>(tokens_);
  const double least = total * fraction_ / 2;
  const double most = total * (1 + fraction_) / 2;
  auto held = static_cast<double>(val_tokens_);
  for (const auto& [hash, tokens] : candidates_) {
    if (held >= least) break;
    held += static_cast<double>(tokens);
    rule.threshold = hash + 1;
  }
  return held > most ? ValidationRule{.tail = fraction_} : rule;
}

}  // namespace phasor
