#pragma once

// A thread takes one head of one row. Logits are held transposed, a block of queries along the
// lanes of vectors and a chunk of keys down the rows, so that a softmax never sums across lanes.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "platform/attention/kernel/kernel.h"
#include "platform/device/kernel/cpu.h"
#include "platform/device/kernel/tiles.h"

namespace phasor::ops::attention_tiles {

inline constexpr int kBlock = kTileColumns;
inline constexpr int kChunk = 96;

template <class T>
using Lanes = std::array<T, kBlock>;

/// Calls `body(row, lane)` for each entry of a tile, in vectors.
template <class Body>
void for_each_entry(int rows, int first_lane, int lanes, const Body& body) {
  vectorised([=] {
    for (int64_t row = 0; row < rows; ++row) {
      PHASOR_EACH_LANE
      for (int64_t i = first_lane; i < lanes; ++i) body(row, i);
    }
  });
}

template <class From, class To>
void copy_rows(const From* from, int64_t from_stride, To* to, int64_t to_stride, int rows,
               int width, float factor) {
  // The stride between a head's tokens is too large for the hardware prefetcher.
  constexpr int64_t kAhead = 12;
  vectorised([=] {
    for (int64_t row = 0; row < rows; ++row) {
      const From* source = from + (row * from_stride);
      To* target = to + (row * to_stride);
      for (int64_t i = 0; i < width; i += kTileLanes) {
        __builtin_prefetch(source + (kAhead * from_stride) + i);
        __builtin_prefetch(target + (kAhead * to_stride) + i, 1);
      }
      PHASOR_EACH_LANE
      for (int64_t i = 0; i < width; ++i) target[i] = narrow<To>(widen(source[i]) * factor);
    }
  });
}

/// Some keys against some lanes of a block of queries.
struct Tile {
  int key, keys, first_lane, lanes;
};

/// What forward and backward share: a head's keys and values in fp32, and tiles of its logits.
class HeadPass {
 protected:
  HeadPass(const AttentionArguments& args, bool backward)
      : args_(args),
        width_(whole_lanes(args.head_dim)),
        next_(thread_scratch((int64_t{backward ? 4 : 2} * args.keys * width_) +
                             (int64_t{8} * kBlock * width_) + (int64_t{4} * kChunk * kBlock))) {}

  Rows take(int rows, int width) {
    return {std::exchange(next_, next_ + (int64_t{rows} * width)), width};
  }

  /// Copies tokens of a head, times `factor`, and fills each row up with zeros.
  void read(const Heads& from, int head, int token, int count, Rows to, float factor = 1) const {
    if (width_ > args_.head_dim) std::fill_n(to.data, int64_t{count} * width_, 0.0F);
    with_element(args_.element, [&]<class T>(T) {
      copy_rows(from.at<T>(row_, token, head), from.token_stride, to.data, to.stride, count,
                args_.head_dim, factor);
    });
  }

  void write(Rows from, const Heads& to, Element element, int token, int count) const {
    with_element(element, [&]<class T>(T) {
      copy_rows(from.data, from.stride, to.at<T>(row_, token, head_), to.token_stride, count,
                args_.head_dim, 1);
    });
  }

  void begin_head(int64_t row, int64_t head) {
    row_ = static_cast<int>(row);
    head_ = static_cast<int>(head);
    read(args_.key, head_ / args_.group(), 0, args_.keys, keys_);
    read(args_.value, head_ / args_.group(), 0, args_.keys, values_);
  }

  /// Loads the queries from `query` on, and calls `body` with each tile that they may see.
  template <class Body>
  void for_each_tile(int query, const Body& body) {
    query_ = query;
    count_ = std::min(kBlock, args_.queries - query);
    read(args_.query, head_, query, count_, queries_, args_.scale);
    transpose_tiles(queries_, queries_across_, count_, args_.head_dim);
    const int token = args_.first_query() + query;
    int begin = 0;
    int end = args_.keys;
    if (args_.spans != nullptr) {
      std::swap(begin, end);
      for (int i = 0; i < kBlock; ++i) {
        const int32_t* span = span_of(token + std::min(i, count_ - 1));
        groups_[i] = span[0];
        begin = std::min(begin, span[0]);
        end = std::max(end, span[1]);
      }
    }
    if (args_.causal) end = std::min(end, token + count_);
    for (int key = begin, keys = 0; key < end; key += keys) {
      // Along the diagonal, each chunk leaves out the lanes that come before it.
      const int before = args_.causal ? token + kTileLanes - key : kChunk;
      keys = std::min({end - key, kChunk, before > 0 ? before : kTileLanes});
      const int first_lane = before > 0 ? 0 : (key - token) / kTileLanes * kTileLanes;
      const Tile tile{key, keys, first_lane, whole_lanes(count_)};
      compute_logits(tile);
      body(tile);
    }
  }

  /// result = tokens @ across + addend, for the tile's keys and lanes.
  void against_lanes(const Tile& tile, Rows tokens, Rows across, Rows result, Rows addend) const {
    const int first = tile.first_lane;
    multiply_tiles({tokens.from(tile.key, 0).plain(), across.from(0, first), result.from(0, first),
                    addend.data != nullptr ? addend.from(0, first) : addend, tile.keys,
                    tile.lanes - first, args_.head_dim});
  }

  /// Adds the tile's tokens, weighted, to each lane of `sums` [head_dim, lanes].
  void add_to_lanes(const Tile& tile, Rows tokens, Rows weights, Rows sums) const {
    const int first = tile.first_lane;
    multiply_tiles({tokens.from(tile.key, 0).transposed(), weights.from(0, first),
                    sums.from(0, first), sums.from(0, first), args_.head_dim, tile.lanes - first,
                    tile.keys});
  }

  void write_lanes(Rows sums, const Heads& to) {
    transpose_tiles(sums, queries_, args_.head_dim, whole_lanes(count_));
    write(queries_, to, args_.element, query_, count_);
  }

  /// Identifies a tile's biases, so that windows of an image can reuse them.
  struct Place {
    int head = -1, code_row = 0, query = 0, key = 0, keys = 0;
    bool operator==(const Place&) const = default;
  };
  Place place_of(const Tile& tile) const {
    return {head_, row_ % args_.code_rows, query_, tile.key, tile.keys};
  }
  const int32_t* query_codes(const Place& place) const {
    return args_.query_codes + (int64_t{place.code_row} * args_.queries) + place.query;
  }
  const int32_t* key_codes(const Place& place) const {
    return args_.key_codes + (int64_t{place.code_row} * args_.keys) + place.key;
  }
  float* log_sums(int query) const {
    return args_.log_sums + (((int64_t{row_} * args_.heads) + head_) * args_.queries) + query;
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): the two passes' common state
  const AttentionArguments args_;
  const int width_;
  float* next_;
  int row_ = 0, head_ = 0, query_ = 0, count_ = 0;
  const Rows keys_ = take(args_.keys, width_);
  const Rows values_ = take(args_.keys, width_);
  const Rows queries_ = take(kBlock, width_);
  const Rows logits_ = take(kChunk, kBlock);
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  const int32_t* span_of(int token) const {
    return args_.spans + (2 * ((int64_t{row_ % args_.span_rows} * args_.keys) + token));
  }

  void look_up_biases(const Tile& tile) {
    const Place place = place_of(tile);
    if (std::exchange(biases_of_, place) == place) return;
    Lanes<int32_t> codes;
    bool consecutive = count_ == tile.lanes;
    for (int i = 0; i < kBlock; ++i) {
      codes[i] = query_codes(place)[std::min(i, count_ - 1)];
      consecutive = consecutive && (i >= count_ || codes[i] == codes[0] + i);
    }
    const float* table = args_.table + (int64_t{head_} * args_.entries);
    const int32_t* keys = key_codes(place);
    const Rows biases = biases_;
    if (consecutive) {
      for_each_entry(tile.keys, 0, tile.lanes,
                     [=, first = int64_t{codes[0]}](int64_t key, int64_t i) {
                       biases[key][i] = table[first - keys[key] + i];
                     });
    } else {
      for_each_entry(tile.keys, 0, tile.lanes, [=, own = codes.data()](int64_t key, int64_t i) {
        biases[key][i] = table[own[i] - keys[key]];
      });
    }
  }

  void compute_logits(const Tile& tile) {
    if (args_.table != nullptr) look_up_biases(tile);
    against_lanes(tile, keys_, queries_across_, logits_, args_.table != nullptr ? biases_ : Rows{});
    if (args_.spans != nullptr) {
      for_each_entry(tile.keys, tile.first_lane, tile.lanes,
                     [logits = logits_, spans = span_of(tile.key), groups = groups_.data()](
                         int64_t key, int64_t i) {
                       logits[key][i] = groups[i] == spans[2 * key] ? logits[key][i] : -INFINITY;
                     });
    }
    const int ahead = tile.key - args_.first_query() - query_;  // of lane 0
    if (!args_.causal || ahead + tile.keys <= 1) return;
    const int seen = std::max(0, -ahead);
    for_each_entry(
        tile.keys - seen, tile.first_lane, std::min(tile.lanes, whole_lanes(ahead + tile.keys)),
        [logits = logits_.from(seen, 0), first = ahead + seen](int64_t key, int64_t i) {
          logits[key][i] =
              static_cast<int>(i) >= first + static_cast<int>(key) ? logits[key][i] : -INFINITY;
        });
  }

  const Rows queries_across_ = take(width_, kBlock);
  const Rows biases_ = take(kChunk, kBlock);
  Place biases_of_;
  Lanes<int32_t> groups_{};
};

}  // namespace phasor::ops::attention_tiles
