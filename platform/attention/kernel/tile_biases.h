#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "platform/attention/kernel/kernel.h"
#include "platform/attention/kernel/tile.h"

namespace phasor::ops::attention_tiles {

/// Which of a table's entries a tile reads. The windows of an image all read the same.
struct Place {
  int head = -1;
  const int32_t* query_codes = nullptr;
  const int32_t* key_codes = nullptr;
  int queries = 0, keys = 0;

  static Place of(const TableArguments& table, const AttentionArguments& args, const Queries& block,
                  const Tile& tile) {
    const int64_t row = block.row % table.code_rows;
    return {block.head, table.query_codes + (row * args.queries) + block.first,
            table.key_codes + (row * args.keys) + tile.key, block.count, tile.keys};
  }

  /// Whether the codes count up in whole vectors, as in text. Entry [key][i] is then number
  /// `corner() - key + i`, so the tile lies in the table as it is.
  bool is_shifted() const {
    const auto counts_up = [](const int32_t* codes, int count) {
      int32_t differences = 0;
      for (int i = 0; i < count; ++i) differences |= codes[i] - codes[0] - i;
      return differences == 0;
    };
    return queries % kTileLanes == 0 && counts_up(query_codes, queries) &&
           counts_up(key_codes, keys);
  }
  int64_t corner() const { return query_codes[0] - key_codes[0]; }
  bool operator==(const Place&) const = default;
};

/// Looks up a table for one tile after another.
class TableReader {
 public:
  /// `room` is [kChunk, kBlock].
  TableReader(const TableArguments& table, Rows room) : table_(table), room_(room) {}

  Rows biases(const Place& place) {
    if (place == held_) return room_;
    const float* table = table_.values + (int64_t{place.head} * table_.entries);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an addend is only read
    if (place.is_shifted()) return {const_cast<float*>(table) + place.corner(), -1};
    held_ = place;
    Lanes<int32_t> codes;
    for (int i = 0; i < kBlock; ++i) codes[i] = place.query_codes[std::min(i, place.queries - 1)];
    for_each_entry(place.keys, 0, whole_lanes(place.queries),
                   [table, biases = room_, own = codes.data(), keys = place.key_codes](
                       int64_t key, int64_t i) { biases[key][i] = table[own[i] - keys[key]]; });
    return room_;
  }

 private:
  const TableArguments& table_;
  Rows room_;
  Place held_;
};

/// Sums one head's gradient of a table.
class TableWriter {
 public:
  /// `room` is [kChunk, kBlock].
  explicit TableWriter(Rows room) : room_(room) {}

  void begin(float* sums, int entries) { std::fill_n(sums_ = sums, entries, 0.0F); }

  void add(const Place& place, const Tile& tile, Rows dlogits) {
    if (place != held_ && place.is_shifted()) {
      add_shifted(place, tile, dlogits);
      return;
    }
    if (place != held_) {
      flush();
      held_ = place;
      std::fill_n(room_.data, place.keys * kBlock, 0.0F);
    }
    for_each_entry(
        tile.keys, tile.first_lane, tile.lanes,
        [sums = room_, dlogits](int64_t key, int64_t i) { sums[key][i] += dlogits[key][i]; });
  }

  void flush() {
    const Place place = std::exchange(held_, {});
    for (int key = 0; key < place.keys; ++key) {
      const int32_t own = place.key_codes[key];
      for (int i = 0; i < place.queries; ++i) sums_[place.query_codes[i] - own] += room_[key][i];
    }
  }

 private:
  /// Takes keys a vector apart, since a load stalls on a recent store that it only overlaps.
  void add_shifted(const Place& place, const Tile& tile, Rows dlogits) const {
    vectorised([tile, dlogits, sums = Rows{sums_ + place.corner(), -1}] {
      for (int first = 0; first < kTileLanes; ++first) {
        for (int64_t key = first; key < tile.keys; key += kTileLanes) {
          PHASOR_EACH_LANE
          for (int64_t i = tile.first_lane; i < tile.lanes; ++i) sums[key][i] += dlogits[key][i];
        }
      }
    });
  }

  Rows room_;
  float* sums_ = nullptr;
  Place held_;
};

/// A key bias in fp32, counted from the term of the block's first query.
struct NearTerms {
  void begin_block(const KeyBiasArguments& bias, const AttentionArguments& args,
                   const Queries& block) {
    const int64_t head = (int64_t{block.row} * args.heads) + block.head;
    terms = bias.terms + (head * args.tokens());
    const double* own = terms + args.first_query + block.first;
    origin = own[0];
    for (int i = 0; i < kBlock; ++i) {
      const int query = std::min(i, block.count - 1);
      of_queries[i] = static_cast<float>(own[query] - origin);
      factors[i] =
          bias.factors != nullptr ? bias.factors[(head * args.queries) + block.first + query] : 1;
    }
  }

  /// Adds to each lane of `highest` the largest bias that the tile gives it.
  void begin_tile(const Tile& tile, Lanes<float>& highest) {
    vectorised([this, tile, &highest] {
      float low = INFINITY;
      float high = -INFINITY;
      for (int key = 0; key < tile.keys; ++key) {
        const auto term = static_cast<float>(terms[tile.key + key] - origin);
        of_keys[key] = term;
        low = term < low ? term : low;
        high = term > high ? term : high;
      }
      PHASOR_EACH_LANE
      for (int i = 0; i < kBlock; ++i)
        highest[i] += factors[i] * ((factors[i] < 0 ? low : high) - of_queries[i]);
    });
  }

  void add_to(Rows logits, const Tile& tile) const {
    for_each_entry(tile.keys, tile.first_lane, tile.lanes, [this, logits](int64_t key, int64_t i) {
      logits[key][i] += factors[i] * (of_keys[key] - of_queries[i]);
    });
  }

  const double* terms = nullptr;
  double origin = 0;
  alignas(64) Lanes<float> of_queries{}, factors{};
  std::array<float, kChunk> of_keys{};
};

}  // namespace phasor::ops::attention_tiles
