#pragma once

#include <deque>

#include "encodings/core/choice.h"
#include "encodings/core/named_encoding.h"
#include "platform/parameters/store.h"

namespace phasor {

/// The layers [first, end) of a model that have one size.
struct Stage {
  int64_t number = 0;
  int64_t first = 0;
  int64_t end = 0;
};

/// What context parallelism must gather for a layer's hooks, which see whole sequences.
struct WholeInputs {
  bool input = false;  ///< The layer's, and the embeddings.
  bool heads = false;  ///< The queries and keys.
};

/// The chosen encodings as a model sees them: each hook runs them in order, in their layers.
class EncodingStack {
 public:
  /// Declares the encodings' parameters, and refuses a model or layout that they cannot serve.
  /// Those of a `stage` are named `encoding.NAME.stageN`.
  EncodingStack(const EncodingChoice& choice, const ModelShape& shape, const Config& config,
                ParameterStore& store, std::optional<Stage> stage = {});

  std::optional<std::string> refuses(const Layout& layout) const;
  /// Why context parallelism cannot serve them, if it cannot.
  std::optional<std::string> refuses_split() const;
  WholeInputs whole_inputs(int64_t layer) const;
  /// Whether it gathers the embeddings.
  bool reads_embeddings() const;
  std::vector<std::string> loss_terms() const;
  /// What all of them claim.
  Claims claims() const;
  /// The first of the layers in which the most encodings act.
  int64_t busiest_layer() const;

  /// In a split pass, it takes and gives this rank's tokens.
  at::Tensor embed(at::Tensor embeddings, Pass& pass) const;
  /// Fills `pass.precomputed`, before the pass's first layer.
  void precompute(Pass& pass) const;
  /// With `own`, it takes only those tokens, and `whole_inputs` must not ask for the heads.
  QueryKey transform(QueryKey projected, const Site& site, const TokenChoice& own = {}) const;
  /// The same scores and the values, for attention alone to read.
  ops::QueryKeyValue transform_in_place(const ops::Projection& projection, const Site& site) const;
  /// Those of all encodings, joined; undefined without any.
  at::Tensor frequencies(const Site& site) const;

  const std::vector<const NamedEncoding*>& in_layer(int64_t layer) const {
    return by_layer_.at(layer);
  }
  bool rewrites_attention(int64_t layer) const;

 private:
  at::Tensor embed_whole(at::Tensor embeddings, Pass& pass) const;

  std::deque<NamedEncoding> encodings_;
  std::vector<std::vector<const NamedEncoding*>> by_layer_;
};

/// NaN in the shape of a whole tensor that no hook reads, from this rank's part. Takes no memory.
at::Tensor stand_in_for_whole(const at::Tensor& own, const Pass& pass);

}  // namespace phasor
