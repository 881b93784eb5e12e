#pragma once

#include <array>

#include "platform/attention/tokens.h"
#include "platform/distributed/context_group.h"
#include "platform/parameters/backward.h"

namespace phasor {

/// Context parallelism: how a group of N ranks divides the tokens of a batch's rows.
///
/// A row is cut into 2N equal chunks. Rank r computes chunks r and 2N - 1 - r, which evens out
/// causal attention. A chunk that would pass the end of the row is moved back, and so repeats some
/// tokens of the chunks before it; only their first owner's results count.
///
/// "Whole" tensors are [batch, tokens, ...], and "own" ones [batch, 2 * chunk, ...]. Methods that
/// say so are collective, in forward and in backward.
class SequenceSplit {
 public:
  SequenceSplit(std::shared_ptr<ContextGroup> group, int64_t tokens);

  ContextGroup& group() const { return *group_; }
  int64_t tokens() const { return tokens_; }
  int64_t chunk() const { return chunk_; }
  /// The first tokens of this rank's two chunks.
  std::array<int64_t, 2> starts() const;

  at::Tensor own(const at::Tensor& whole) const;
  /// The same, with `repeated` for the tokens that an earlier chunk owns.
  at::Tensor own_once(const at::Tensor& whole, int64_t repeated) const;
  /// Collective. The gradient of a token is the sum of those on all ranks.
  at::Tensor gather(const at::Tensor& own) const;
  /// [rows, width] on all ranks: the entries of `own` at int64 `rows` of the flattened whole.
  /// Collective.
  at::Tensor pick(const at::Tensor& own, const at::Tensor& rows) const;
  /// This rank's Nth of `rows` that all ranks have.
  at::Tensor share(const at::Tensor& rows) const;
  /// All `count` rows from each rank's `share`. Collective.
  at::Tensor join(const at::Tensor& share, int64_t count) const;

  /// The tokens up to the end of one of this rank's chunks, as if those before it were cached.
  const Tokens& up_to_chunk(size_t which, at::Device device) const;

  /// A collective that is under way. It keeps its buffers until that has ended.
  class Exchange {
   public:
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;

   protected:
    explicit Exchange(const SequenceSplit& split) : split_(split) {}
    ~Exchange();
    void wait();

    const SequenceSplit& split_;
    at::Tensor slots_;  ///< [ranks, batch, 2 * chunk, ...]
    at::Tensor sent_;
    Collective::Ticket ticket_ = 0;
  };

  /// An all-gather of own tensors, without autograd.
  class Gathering : Exchange {
   public:
    Gathering(const SequenceSplit& split, const at::Tensor& own);
    void write(const at::Tensor& whole);
  };

  /// A reduce-scatter of the gradients of a whole tensor's first tokens, of which a rank may have
  /// several. It adds in the order of the ranks, so its bits do not depend on where they run.
  class Scattering : Exchange {
   public:
    Scattering(const SequenceSplit& split, const TensorList& gradients);
    void write(const at::Tensor& own);
  };

  at::Tensor empty_whole(const at::Tensor& own) const;

 private:
  /// The tokens that a chunk owns, and where they stand in their rank's own tensors.
  struct Owned {
    int64_t rank, place, first, count;
  };
  Owned owned_by(int64_t chunk) const;
  std::array<int64_t, 2> own_chunks() const;
  at::Tensor all_reduce(const at::Tensor& terms) const;

  std::shared_ptr<ContextGroup> group_;
  int64_t tokens_;
  int64_t chunk_;
  mutable std::array<std::optional<Tokens>, 2> prefixes_;
};

}  // namespace phasor
