#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "datasets/io/bytes.h"

namespace phasor {

/// The tokens of recently seen words, in 4 MiB, for one thread. It is direct-mapped: a word has one
/// slot, a single cache line, and evicts whatever was there.
class WordCache {
 public:
  /// Appends the tokens of `word` to `ids`. `encode()` gives them when they are not kept.
  template <class Encode>
  void append(std::string_view word, std::vector<int32_t>& ids, const Encode& encode) {
    Entry* entry = nullptr;
    Key key{};
    if (word.size() <= sizeof(Key)) {
      key = key_of(word);
      entry = &entries_[place_of(key, word.size())];
      if (entry->length == word.size() && entry->key == key) {
        for (int i = 0; i < entry->count; ++i) ids.push_back(entry->ids[i]);
        return;
      }
    }
    const std::vector<int32_t>& tokens = encode();
    ids.insert(ids.end(), tokens.begin(), tokens.end());
    if (entry != nullptr && tokens.size() <= entry->ids.size()) {
      *entry = {key, static_cast<uint16_t>(word.size()), static_cast<uint16_t>(tokens.size())};
      std::ranges::copy(tokens, entry->ids.begin());
    }
  }

 private:
  static constexpr int kPlaceBits = 16;
  using Key = std::array<uint64_t, 3>;
  struct alignas(64) Entry {
    Key key{};
    uint16_t length = 0;
    uint16_t count = 0;
    std::array<int32_t, 9> ids{};
  };

  /// With the length, this tells a word from any other. Loads of fixed size, which overlap where
  /// they must, are much faster than copying the word's own number of bytes.
  static Key key_of(std::string_view word) {
    if (word.size() >= 8) return ends_and_middle<uint64_t>(word);
    return word.size() >= 4 ? ends_and_middle<uint32_t>(word) : ends_and_middle<uint8_t>(word);
  }

  template <class Bits>
  static Key ends_and_middle(std::string_view word) {
    const auto load = [&](size_t at) { return number_at<Bits>({&word[at], sizeof(Bits)}, 0); };
    const size_t last = word.size() - sizeof(Bits);
    return {load(0), load(last / 2), load(last)};
  }

  static size_t place_of(const Key& key, size_t length) {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    const uint64_t mixed = ((key[0] + length) * kOdd) ^ (key[1] * 0xC2B2AE3D27D4EB4F) ^ key[2];
    return ((mixed ^ (mixed >> 32)) * kOdd) >> (64 - kPlaceBits);
  }

  std::vector<Entry> entries_ = std::vector<Entry>(size_t{1} << kPlaceBits);
};

}  // namespace phasor
