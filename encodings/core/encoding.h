#pragma once

#include <concepts>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "encodings/core/bias.h"
#include "encodings/core/pass.h"
#include "platform/ops/rotary/rotary.h"

namespace phasor {

using ops::KeyBias;
using ops::QueryKey;
using ops::Weighted;
using TokenChoice = std::function<at::Tensor(const at::Tensor&)>;

/// Properties that an encoding claims, and `phasor encodings check` verifies.
struct Claims {
  bool preserves_norms = false;  ///< Of each query and key, through `transform`.
  bool relative = false;         ///< Moving all tokens by the same offset changes no score.
};

/// Hides keys, beyond those that causal order and the layout hide. A query always sees itself.
struct AttentionMask {
  /// A query sees keys fewer than this many tokens away; 0 for any distance.
  int64_t band = 0;
  /// int64 [batch or 1, tokens], with the cached ones: a query sees the keys of its own group.
  at::Tensor groups;
};

/// Which hooks a class overrides. Registration finds that out.
struct Overrides {
  bool embed = false;
  bool transform = false;
  bool in_place = false;  ///< False if it stands for the `transform` of a base class.
  bool by_token = false;  ///< The same for `transform_tokens`.
  bool mask = false;
  bool bias = false;
  bool key_bias = false;
  bool features = false;
  bool scores = false;
  bool rule = false;
  bool fused_scores = false;
  bool rewrite = false;
};

/// A positional encoding. Override the hooks that it needs, with ATen and autograd alone; the
/// others change nothing. See docs/plugins.md.
class Encoding {
 public:
  virtual ~Encoding() = default;

  /// Why the encoding does not support this layout, if it does not. Called before anything runs.
  virtual std::optional<std::string> refuses(const Layout& /*layout*/) const { return {}; }

  virtual Claims claims() const { return {}; }

  /// Adds to the embeddings, fp32 [batch, tokens, width].
  virtual at::Tensor embed(const at::Tensor& embeddings, Pass& /*pass*/) const {
    return embeddings;
  }

  /// An optional fast path: a tensor for each layer, computed for all at once before the first. The
  /// layer's hooks find theirs in `Pass::precomputed`, and must also work where it is missing.
  virtual std::map<int64_t, at::Tensor> precompute(const Tokens& /*tokens*/) const { return {}; }

  /// Changes the new tokens' queries and keys, keeping their precision. Both may get more channels.
  /// An encoding with projections of its own makes them from `site.input`.
  virtual QueryKey transform(const QueryKey& projected, const Site& /*site*/) const {
    return projected;
  }

  /// An optional fast path for `transform`, which may overwrite the projection and must give the
  /// same scores. It is tried first where no other encoding, KV cache or watcher reads the queries
  /// and keys. A class that overrides it needs `transform` too.
  virtual std::optional<ops::QueryKeyValue> transform_in_place(
      const ops::Projection& /*projection*/, const Site& /*site*/) const {
    return {};
  }

  /// An optional fast path for `transform` with context parallelism, which saves gathering the
  /// queries and keys. `projected` has only some of the site's tokens, and `own` takes the same
  /// ones out of any [rows, tokens, ...].
  virtual QueryKey transform_tokens(const QueryKey& projected, const TokenChoice& /*own*/,
                                    const Site& /*site*/) const {
    return projected;
  }

  /// False if no hook reads the values of `site.input` or `pass.embeddings`. Context parallelism
  /// then does not gather them, and puts NaN in their place.
  virtual bool reads_input() const { return true; }

  virtual AttentionMask mask(const Site& /*site*/) const { return {}; }

  /// Adds to the scaled logits, by the offset between query and key.
  virtual LogitBias bias(const Site& /*site*/) const { return {}; }

  /// Adds factors[query] * (terms[key] - terms[query]) to them. Both are [batch, new tokens,
  /// heads], and the terms join the KV cache.
  virtual KeyBias key_bias(const Site& /*site*/) const { return {}; }

  /// Tensors [batch, new tokens, ...] for `scores` and `rule`. They join the KV cache.
  virtual std::vector<at::Tensor> features(const QueryKey& /*encoded*/,
                                           const Site& /*site*/) const {
    return {};
  }

  /// Changes a block's scaled and biased logits before masking, fp32 [batch, heads, queries, keys].
  /// It runs again in backward, so memory stays linear in the length.
  virtual at::Tensor scores(const at::Tensor& logits, const QueryBlock& /*block*/) const {
    return logits;
  }

  /// Replaces the masked softmax, and if it likes the weighted sum, by the same blocks.
  virtual Weighted rule(const at::Tensor& /*logits*/, const QueryBlock& /*block*/) const {
    return {};
  }

  /// Whether `scores` exchanges q.k for a product of its own. A layer can have one such encoding.
  virtual bool replaces_dot_product() const { return false; }

  /// An optional fast path for `scores`: attention's whole output, [batch, tokens, heads,
  /// head_dim]. `rest` has the layer's mask and biases, and the features. It is tried where nothing
  /// is cached or watched, and no other encoding has scores or a rule.
  virtual std::optional<at::Tensor> fused_scores(const QueryKey& /*encoded*/,
                                                 const at::Tensor& /*value*/,
                                                 const ops::AttentionSpec& /*rest*/) const {
    return {};
  }

  /// Like `scores`, but on all queries at once, so memory is quadratic in the length.
  virtual at::Tensor rewrite_logits(const at::Tensor& logits, const QueryKey& /*encoded*/,
                                    const Site& /*site*/) const {
    return logits;
  }

  /// Takes all weighted values, fp32 [batch, heads, queries, head_dim], and their weights.
  virtual at::Tensor rewrite_values(const at::Tensor& values, const at::Tensor& /*weights*/,
                                    const Site& /*site*/) const {
    return values;
  }

  /// Whether `bias` is called, and whether the two rewrites are. Override these only to let an
  /// option switch such a hook off.
  virtual bool biases_logits() const { return overrides_.bias; }
  virtual bool rewrites_attention() const { return overrides_.rewrite; }

  /// For planning memory: the fp32 numbers that its hooks keep for backward, per token and layer.
  virtual int64_t activations_per_token() const { return 0; }

  /// For reports: each pair's rotation in radians per column and per row, fp32 [any, 2], or
  /// undefined. The site's tokens are an image of 2 by 2.
  virtual at::Tensor frequencies(const Site& /*site*/) const { return {}; }

  /// The terms that it adds to with `Pass::add_loss`. Each is divided by the global batch's tokens.
  virtual std::vector<std::string> loss_terms() const { return {}; }

  const Overrides& overrides() const { return overrides_; }

 protected:
  /// For a class whose hooks are known only at run time.
  void set_overrides(const Overrides& overrides) { overrides_ = overrides; }

 private:
  template <class E>
  friend struct EncodingRegistration;
  Overrides overrides_;
};

/// For `decltype`: points to the class that declares a member.
template <class Member, class Class>
Class* owner_of(Member Class::* member);

/// A hook that cannot be named from here, because it is private or overloaded, counts as
/// overridden.
#define PHASOR_OVERRIDES(hook) \
  !requires { requires std::same_as<decltype(owner_of(&E::hook)), Encoding*>; }

/// A fast path does not count if a class further down overrides `transform`.
#define PHASOR_SPEEDS_UP_TRANSFORM(hook)                              \
  (PHASOR_OVERRIDES(hook) && !requires {                              \
    requires !std::convertible_to<decltype(owner_of(&E::hook)),       \
                                  decltype(owner_of(&E::transform))>; \
  })

template <class E>
Overrides overrides_of() {
  return {.embed = PHASOR_OVERRIDES(embed),
          .transform = PHASOR_OVERRIDES(transform),
          .in_place = PHASOR_SPEEDS_UP_TRANSFORM(transform_in_place),
          .by_token = PHASOR_SPEEDS_UP_TRANSFORM(transform_tokens),
          .mask = PHASOR_OVERRIDES(mask),
          .bias = PHASOR_OVERRIDES(bias),
          .key_bias = PHASOR_OVERRIDES(key_bias),
          .features = PHASOR_OVERRIDES(features),
          .scores = PHASOR_OVERRIDES(scores),
          .rule = PHASOR_OVERRIDES(rule),
          .fused_scores = PHASOR_OVERRIDES(fused_scores),
          .rewrite = PHASOR_OVERRIDES(rewrite_logits) || PHASOR_OVERRIDES(rewrite_values)};
}

#undef PHASOR_SPEEDS_UP_TRANSFORM
#undef PHASOR_OVERRIDES

}  // namespace phasor
