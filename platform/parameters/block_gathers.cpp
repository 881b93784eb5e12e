#include "platform/parameters/block_gathers.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <numeric>

#include "platform/device/release.h"
#include "platform/profile/span.h"

namespace phasor {

BlockGathers::BlockGathers(BlockOrder order, std::vector<std::vector<Buffer>> buffers,
                           std::shared_ptr<Collective> ranks, std::function<void(size_t)> reached)
    : order_(std::move(order)),
      buffers_(std::move(buffers)),
      ranks_(std::move(ranks)),
      reached_(std::move(reached)) {}

void BlockGathers::run(PassDirection direction, const std::function<void()>& work) {
  direction_ = direction;
  const auto leave = c10::make_scope_exit([&] { direction_.reset(); });
  work();
  while (next_ || !later_.empty() || begin_lap(std::nullopt)) advance();
}

void BlockGathers::need(size_t block) {
  TORCH_CHECK(direction_, "sharded weights are read where the other ranks do not gather them");
  while (current_ != block) {
    if (!next_ && later_.empty()) begin_lap(block);
    advance();
  }
}

// Each rank names the number of blocks from the one that it wants to the end of the pass.
bool BlockGathers::begin_lap(std::optional<size_t> wanted) {
  release_current();
  std::vector<size_t> pass = order_.forward;
  const bool is_backward = direction_ == PassDirection::Backward;
  if (is_backward) {
    pass.resize(order_.blocks.size());
    std::iota(pass.rbegin(), pass.rend(), 0);
  }
  const int64_t left =
      ranks_->ranks().all_reduce_max(wanted ? pass.end() - std::ranges::find(pass, *wanted) : 0);
  for (auto block = pass.end() - left; block != pass.end(); ++block) {
    const auto& [part, is_table] = order_.blocks[*block];
    if (!later_.empty() && (part != order_.blocks[later_[0]].part || (is_backward && is_table)))
      break;
    later_.push_back(*block);
  }
  return left > 0;
}

// If an allocation fails, a later call goes on from there, so the rank stays in step.
void BlockGathers::advance() {
  const profile::Span span("gather a block", profile::Part::Optimizer);
  release_current();
  if (!next_) start_next();
  const Gather arriving = next_.value();
  if (later_.empty()) {
    next_.reset();
  } else {
    start_next();
  }
  current_ = arriving.block;
  peak_bytes_ =
      std::max(peak_bytes_, bytes_of(arriving.block) + (next_ ? bytes_of(next_->block) : 0));
  ranks_->wait(arriving.ticket);
  if (direction_ == PassDirection::Backward) reached_(arriving.block);
}

void BlockGathers::start_next() {
  Gather gather{later_.front(), 0};
  const at::NoGradGuard no_grad;
  for (const auto& [whole, shard] : buffers_[gather.block]) {
    restore_memory(whole);
    whole.narrow(0, ranks_->rank() * shard.numel(), shard.numel()).copy_(shard);
  }
  for (const Buffer& buffer : buffers_[gather.block])
    gather.ticket = ranks_->start(CollectiveOp::AllGather, buffer.whole);
  later_.pop_front();
  next_ = gather;
}

void BlockGathers::release_current() {
  if (!current_) return;
  for (const Buffer& buffer : buffers_[*current_]) release_memory(buffer.whole);
  current_.reset();
}

uint64_t BlockGathers::bytes_of(size_t block) const {
  uint64_t bytes = 0;
  for (const Buffer& buffer : buffers_[block]) bytes += buffer.whole.nbytes();
  return bytes;
}

}  // namespace phasor
