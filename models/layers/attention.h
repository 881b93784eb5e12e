#pragma once

#include "encodings/core/stack.h"
#include "models/layers/dense.h"

namespace phasor {

struct Deviations {
  double inner = 0.02;
  double output = 0.02;  ///< Of the projections that write to the residual stream.
};

/// The self-attention that every model shares. It knows the encoding only through its hooks.
class Attention {
 public:
  Attention(ParameterStore& store, const std::string& name, const ModelShape& shape,
            Deviations deviations);

  /// [batch, tokens, width]. While decoding it attends to the cached keys and values too.
  at::Tensor operator()(const Site& site, const EncodingStack& encoding) const;

 private:
  ModelShape shape_;
  Linear qkv_;
  Linear output_;
};

/// Attention over encoded queries and keys and `value`, all [batch, tokens, heads, head_dim].
at::Tensor attend(const QueryKey& encoded, const at::Tensor& value, bool causal, const Site& site,
                  const EncodingStack& encoding);

}  // namespace phasor
