#include "platform/attention/sequence_split.h"

#include <ATen/ATen.h>

#include "platform/core/arithmetic.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// [ranks, batch, tokens, ...] for tensors like [batch, any, ...].
at::Tensor empty_slots(const at::Tensor& like, int64_t ranks, int64_t tokens) {
  at::DimVector sizes(like.sizes());
  sizes[1] = tokens;
  sizes.insert(sizes.begin(), ranks);
  return at::empty(sizes, like.options());
}

}  // namespace

SequenceSplit::SequenceSplit(std::shared_ptr<ContextGroup> group, int64_t tokens)
    : group_(std::move(group)),
      tokens_(tokens),
      chunk_(divide_up(tokens, int64_t{2} * group_->size())) {}

std::array<int64_t, 2> SequenceSplit::own_chunks() const {
  return {group_->rank(), (2 * group_->size()) - 1 - group_->rank()};
}

std::array<int64_t, 2> SequenceSplit::starts() const {
  std::array<int64_t, 2> starts = own_chunks();
  for (int64_t& start : starts) start = std::min(start * chunk_, tokens_ - chunk_);
  return starts;
}

SequenceSplit::Owned SequenceSplit::owned_by(int64_t chunk) const {
  const int64_t ranks = group_->size();
  const bool is_late = chunk >= ranks;
  const int64_t first = std::min(chunk * chunk_, tokens_);
  const int64_t count = std::min(chunk_, tokens_ - first);
  return {is_late ? (2 * ranks) - 1 - chunk : chunk, (is_late ? 2 * chunk_ : chunk_) - count, first,
          count};
}

at::Tensor SequenceSplit::own(const at::Tensor& whole) const {
  const auto [early, late] = starts();
  return at::cat({whole.narrow(1, early, chunk_), whole.narrow(1, late, chunk_)}, 1);
}

at::Tensor SequenceSplit::own_once(const at::Tensor& whole, int64_t repeated) const {
  at::Tensor entries = own(whole);
  for (const int64_t chunk : own_chunks()) {
    const Owned owned = owned_by(chunk);
    entries.slice(1, owned.place + owned.count - chunk_, owned.place).fill_(repeated);
  }
  return entries;
}

at::Tensor SequenceSplit::empty_whole(const at::Tensor& own) const {
  at::DimVector sizes(own.sizes());
  sizes[1] = tokens_;
  return at::empty(sizes, own.options());
}

at::Tensor SequenceSplit::gather(const at::Tensor& own) const {
  return with_backward(
      {own},
      [&] {
        const at::Tensor whole = empty_whole(own);
        Gathering(*this, own).write(whole);
        return Forward{{whole}};
      },
      [split = SequenceSplit(group_, tokens_), sizes = own.sizes().vec()](
          const TensorList& gradients, const TensorList&) {
        const at::Tensor sum = gradients[0].new_empty(sizes);
        Scattering(split, gradients).write(sum);
        return TensorList{sum};
      })[0];
}

// Only one rank's term is not zero, in forward and in backward, so the order changes no bit.
at::Tensor SequenceSplit::all_reduce(const at::Tensor& terms) const {
  const auto summed = [group = group_](const at::Tensor& own) {
    const at::Tensor sum = own.clone(at::MemoryFormat::Contiguous);
    group->meet();
    group->collective().wait(group->collective().start(CollectiveOp::AllReduce, sum));
    return TensorList{sum};
  };
  return with_backward(
      {terms}, [&] { return Forward{summed(terms)}; },
      [summed](const TensorList& gradients, const TensorList&) { return summed(gradients[0]); })[0];
}

at::Tensor SequenceSplit::pick(const at::Tensor& own, const at::Tensor& rows) const {
  const at::Tensor token = rows.remainder(tokens_);
  const at::Tensor row_start = rows.div(tokens_, "floor") * (2 * chunk_);
  at::Tensor places = at::full_like(rows, -1);
  for (const int64_t chunk : own_chunks()) {
    const Owned owned = owned_by(chunk);
    places = at::where(token.ge(owned.first) & token.lt(owned.first + owned.count),
                       row_start + token + (owned.place - owned.first), places);
  }
  const at::Tensor picked = own.flatten(0, 1).index_select(0, places.clamp_min(0));
  return all_reduce(at::where(places.ge(0).unsqueeze(1), picked, 0));
}

at::Tensor SequenceSplit::share(const at::Tensor& rows) const {
  const int64_t count = rows.size(0);
  return rows.slice(0, count * group_->rank() / group_->size(),
                    count * (group_->rank() + 1) / group_->size());
}

at::Tensor SequenceSplit::join(const at::Tensor& share, int64_t count) const {
  at::DimVector sizes(share.sizes());
  sizes[0] = count;
  const at::Tensor all = share.new_zeros(sizes);
  this->share(all).copy_(share);
  return all_reduce(all);
}

const Tokens& SequenceSplit::up_to_chunk(size_t which, at::Device device) const {
  std::optional<Tokens>& prefix = prefixes_.at(which);
  const int64_t start = starts().at(which);
  return prefix ? *prefix : prefix.emplace(Layout::text(start + chunk_), device, start);
}

SequenceSplit::Exchange::~Exchange() {
  failure_of([&] { wait(); });
}

void SequenceSplit::Exchange::wait() {
  if (ticket_ != 0) split_.group().collective().wait(std::exchange(ticket_, 0));
}

SequenceSplit::Gathering::Gathering(const SequenceSplit& split, const at::Tensor& own)
    : Exchange(split) {
  ContextGroup& group = split.group();
  slots_ = empty_slots(own, group.size(), own.size(1));
  slots_[group.rank()].copy_(own.detach());
  group.meet();
  ticket_ = group.collective().start(CollectiveOp::AllGather, slots_);
}

void SequenceSplit::Gathering::write(const at::Tensor& whole) {
  wait();
  for (int64_t chunk = 0; chunk < 2 * slots_.size(0); ++chunk) {
    const auto [rank, place, first, count] = split_.owned_by(chunk);
    whole.narrow(1, first, count).copy_(slots_[rank].narrow(1, place, count));
  }
}

SequenceSplit::Scattering::Scattering(const SequenceSplit& split, const TensorList& gradients)
    : Exchange(split) {
  ContextGroup& group = split.group();
  sent_ = empty_slots(gradients.at(0), group.size(), 2 * split.chunk()).zero_();
  for (int64_t chunk = 0; chunk < 2 * sent_.size(0); ++chunk) {
    const auto [rank, place, first, count] = split.owned_by(chunk);
    for (const at::Tensor& gradient : gradients) {
      const at::Tensor part = gradient.slice(1, first, first + count);
      if (part.numel() > 0) sent_[rank].narrow(1, place, part.size(1)).add_(part);
    }
  }
  slots_ = at::empty_like(sent_);
  slots_[group.rank()].copy_(sent_[group.rank()]);
  std::vector<Transfer> all_to_all;
  for (int from = 0; from < group.size(); ++from) {
    for (int to = 0; to < group.size(); ++to) {
      if (from == to) continue;
      if (from == group.rank()) all_to_all.push_back({sent_[to], from, to});
      if (to == group.rank()) all_to_all.push_back({slots_[from], from, to});
    }
  }
  group.meet();
  ticket_ = group.collective().start(all_to_all);
}

void SequenceSplit::Scattering::write(const at::Tensor& own) {
  wait();
  const at::Tensor sum = slots_[0].to(at::promote_types(own.scalar_type(), at::kFloat));
  for (int64_t rank = 1; rank < slots_.size(0); ++rank) sum.add_(slots_[rank]);
  own.copy_(sum);
}

}  // namespace phasor
