#include "datasets/text/tokenizers/merges.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace phasor {
namespace {

constexpr int32_t kGone = -1;

struct Neighbours {
  int32_t before;
  int32_t after;
};

uint64_t pack(int32_t first, int32_t second) {
  return (static_cast<uint64_t>(first) << 32) | static_cast<uint32_t>(second);
}

}  // namespace

MergeTable::MergeTable(const std::vector<Merge>& merges)
    : slots_(std::bit_ceil((2 * merges.size()) + 1)) {
  int32_t rank = 0;
  for (const auto& [left, right, merged] : merges) {
    slots_[slot_of(left, right)] = {left, right, rank++, merged};
  }
}

size_t MergeTable::slot_of(int32_t left, int32_t right) const {
  const size_t mask = slots_.size() - 1;
  size_t at = ((pack(left, right) * 0x9E3779B97F4A7C15) >> 36) & mask;
  while (slots_[at].rank >= 0 && (slots_[at].left != left || slots_[at].right != right)) {
    at = (at + 1) & mask;
  }
  return at;
}

void MergeTable::apply(std::vector<int32_t>& tokens) const {
  thread_local std::vector<Neighbours> kept_links;
  thread_local std::vector<uint64_t> kept_heap;
  std::vector<Neighbours>& links = kept_links;
  std::vector<uint64_t>& heap = kept_heap;  // Rank, then position.

  const auto count = static_cast<int32_t>(tokens.size());
  const auto rule_at = [&](int32_t at) -> Slot {
    if (at < 0 || tokens[at] == kGone || links[at].after == count) return {};
    return slots_[slot_of(tokens[at], tokens[links[at].after])];
  };
  const auto offer = [&](int32_t at) {
    const int32_t rank = rule_at(at).rank;
    if (rank < 0) return;
    heap.push_back(pack(rank, at));
    std::ranges::push_heap(heap, std::greater<>());
  };

  links.resize(count);
  for (int32_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1};
  for (int32_t at = 0; at < count; ++at) offer(at);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, std::greater<>());
    const uint64_t best = heap.back();
    heap.pop_back();
    const auto at = static_cast<int32_t>(best);
    const Slot rule = rule_at(at);
    if (pack(rule.rank, at) != best) continue;  // An earlier merge changed this pair.
    const int32_t right = links[at].after;
    tokens[at] = rule.merged;
    tokens[right] = kGone;
    links[at].after = links[right].after;
    if (links[at].after < count) links[links[at].after].before = at;
    offer(links[at].before);
    offer(at);
  }
  std::erase(tokens, kGone);
}

}  // namespace phasor
