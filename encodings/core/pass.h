#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "platform/attention/description.h"
#include "platform/core/random.h"
#include "platform/ops/rotary/rotary.h"

namespace phasor {

class Encoding;
class SequenceSplit;

/// The KV cache of one decoded sequence, and any state that encodings keep beside it.
class DecodeState {
 public:
  /// Undefined until its owner first sets it.
  at::Tensor& slot(const void* owner, int64_t number) { return slots_[{owner, number}]; }

  /// Adds [batch, new tokens, ...] to a slot, and returns it.
  at::Tensor append(const void* owner, int64_t number, const at::Tensor& fresh);

  int64_t tokens_seen = 0;

 private:
  std::map<std::pair<const void*, int64_t>, at::Tensor> slots_;
};

/// A hook that sees each layer's queries and keys before any encoding, and its attention weights,
/// fp32 [batch, heads, queries, keys].
using AttentionWatcher =
    std::function<void(int64_t layer, const Tokens& tokens, const ops::QueryKey& projected,
                       const at::Tensor& weights)>;

/// One forward pass.
struct Pass {
  const Tokens& tokens;
  /// Null unless decoding with a KV cache.
  DecodeState* state = nullptr;
  /// The token embeddings before any encoding, fp32 [batch, tokens, width]. Undefined within
  /// windows.
  at::Tensor embeddings;
  /// Auxiliary losses by term, each summed over this pass's tokens.
  std::map<std::string, at::Tensor> losses;

  AttentionWatcher watcher;
  /// The mask of shifted windows, which are the batch's rows: int32 [windows of a sample, tokens,
  /// 2], as from `spans_of`. Otherwise undefined.
  at::Tensor spans;
  /// What `Encoding::precompute` gave, by layer and then by encoding.
  std::map<int64_t, std::map<const Encoding*, at::Tensor>> precomputed;

  /// int64 [batch, tokens], if the model knows where documents end within a sample.
  at::Tensor document_numbers;

  /// int64 [batch or 1, tokens], with the cached tokens: equal within a document, and counting up.
  at::Tensor documents() const {
    return document_numbers.defined() ? document_numbers : tokens.samples();
  }

  /// The run's key, and each sample's global position. The latter is undefined in evaluation.
  RandomKey key{0};
  at::Tensor sample_positions;

  /// With context parallelism, which tokens this rank's layers compute. Hooks still see them all.
  std::shared_ptr<const SequenceSplit> split;

  /// In training, float64 [batch, count] from [0, 1), and otherwise undefined. The numbers depend
  /// only on the seed, the label and the sample, so all layers get the same.
  at::Tensor uniform(std::string_view label, int64_t count) const;

  /// Adds to a term that the encoding names in `loss_terms`.
  void add_loss(const std::string& term, const at::Tensor& sum) {
    at::Tensor& total = losses[term];
    total = total.defined() ? total.add(sum) : sum;
  }
};

/// One attention layer within a pass.
struct Site {
  Pass& pass;
  int64_t layer;
  /// The layer's normalised input, [batch, tokens, width], in the run's precision.
  at::Tensor input;

  /// `Pass::uniform`, for each row of `input`. The windows of a sample get the same.
  at::Tensor uniform(std::string_view label, int64_t count) const;
};

/// What `Encoding::scores` and `Encoding::rule` work on. Its features are the encoding's own.
struct QueryBlock : ops::AttentionBlock {
  int64_t layer;
  const Tokens& tokens;

  /// int64 [batch or 1, 1, queries, keys]: the query's position minus the key's.
  at::Tensor offsets() const {
    const at::Tensor& positions = tokens.positions();
    return (of_queries(positions).unsqueeze(2) - of_keys(positions).unsqueeze(1)).unsqueeze(1);
  }
};

}  // namespace phasor
