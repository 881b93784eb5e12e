#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "platform/distributed/collective.h"

namespace phasor {

enum class PassDirection : uint8_t { Forward, Backward };

/// The order in which a model reads its blocks of weights.
struct BlockOrder {
  struct Block {
    std::string part;  ///< Such as a vision tower. A pass may leave out a part, or repeat it.
    bool is_table;     ///< An embedding or an output projection, which backward does not read.
  };
  std::vector<Block> blocks;
  /// The blocks that forward reads. A tied table stands twice.
  std::vector<size_t> forward;
};

/// ZeRO stage 3: all-gathers each block while the one before it computes, and releases it after
/// its use. So a rank holds two at most.
///
/// All ranks must start the same collectives in the same order, whatever each of them computes. So
/// they gather in laps: from one block, in a fixed order, to the end of its part. Between laps they
/// agree on the earliest block that any of them needs. A rank that needs a later one, or none,
/// still takes part.
class BlockGathers {
 public:
  /// A flat buffer that has memory only while it is gathered, and this rank's shard of it.
  struct Buffer {
    at::Tensor whole;
    at::Tensor shard;
  };

  /// Takes each block's buffers. Backward calls `reached` on entering a block.
  BlockGathers(BlockOrder order, std::vector<std::vector<Buffer>> buffers,
               std::shared_ptr<Collective> ranks, std::function<void(size_t block)> reached);

  /// Runs `work`, which may read any blocks, then joins the other ranks' laps until none needs
  /// another. Collective. If `work` throws, the others are left waiting.
  void run(PassDirection direction, const std::function<void()>& work);
  /// Within `run`: work issued after this call sees the block's weights.
  void need(size_t block);

  /// The most memory that gathered blocks have taken.
  uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  struct Gather {
    size_t block;
    Collective::Ticket ticket;
  };

  bool begin_lap(std::optional<size_t> wanted);
  void advance();
  void start_next();
  void release_current();
  uint64_t bytes_of(size_t block) const;

  BlockOrder order_;
  std::vector<std::vector<Buffer>> buffers_;
  std::shared_ptr<Collective> ranks_;
  std::function<void(size_t)> reached_;
  std::optional<PassDirection> direction_;  // set within `run`
  std::optional<size_t> current_;
  std::optional<Gather> next_;
  std::deque<size_t> later_;  // the rest of the lap
  uint64_t peak_bytes_ = 0;
};

}  // namespace phasor
