#include "datasets/text/hold_out.h"

#include <iterator>

namespace phasor {
namespace {

constexpr size_t kLineLength = 64;

}  // namespace

HoldOut HoldOut::by_hash(double fraction) { return {static_cast<uint64_t>(fraction * 0x1p64)}; }

void Census::queue(uint64_t hash, int64_t tokens) {
  if (next_in_line_.size() == kLineLength && hash > next_in_line_.rbegin()->first) return;
  next_in_line_[hash] += tokens;
  if (next_in_line_.size() > kLineLength) next_in_line_.erase(std::prev(next_in_line_.end()));
}

void Census::add(uint64_t hash, int64_t tokens) {
  tokens_ += tokens;
  if (hash < HoldOut::by_hash(fraction_).threshold) {
    held_out_ += tokens;
  } else {
    queue(hash, tokens);
  }
}

void Census::merge(const Census& other) {
  tokens_ += other.tokens_;
  held_out_ += other.held_out_;
  for (const auto& [hash, tokens] : other.next_in_line_) queue(hash, tokens);
}

HoldOut Census::decide() const {
  HoldOut rule = HoldOut::by_hash(fraction_);
  const auto total = static_cast<double>(tokens_);
  const double least = total * fraction_ / 2;
  const double most = total * (1 + fraction_) / 2;
  auto held = static_cast<double>(held_out_);
  for (const auto& [hash, tokens] : next_in_line_) {
    if (held >= least) break;
    held += static_cast<double>(tokens);
    rule.threshold = hash + 1;
  }
  return held > most ? HoldOut{.tail = fraction_} : rule;
}

}  // namespace phasor
