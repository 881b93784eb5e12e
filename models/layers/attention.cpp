#include "models/layers/attention.h"

#include <ATen/ATen.h>

namespace phasor {
namespace {

enum CacheSlot : uint8_t { kKeys, kValues };

at::Tensor with_past(at::Tensor& cache, const at::Tensor& fresh) {
  cache = cache.defined() ? at::cat({cache, fresh}, 1) : fresh;
  return cache;
}

at::Tensor attend_unfused(const QueryKey& encoded, const at::Tensor& value, bool causal,
                          const Site& site, const EncodingStack& encoding) {
  const int64_t heads = encoded.query.size(2);
  const auto per_head = [&](const at::Tensor& x) {
    return x.to(at::kFloat).repeat_interleave(heads / x.size(2), 2).transpose(1, 2);
  };
  at::Tensor logits = per_head(encoded.query).matmul(per_head(encoded.key).transpose(2, 3)) /
                      std::sqrt(value.size(3));
  if (const at::Tensor bias = encoding.bias(site); bias.defined()) logits = logits + bias;
  logits = encoding.rewrite_logits(logits, encoded, site);
  const at::Tensor weights =
      at::where(site.pass.tokens.visibility(causal), logits, -INFINITY).softmax(3);
  return encoding.rewrite_values(weights.matmul(per_head(value)), weights, site)
      .transpose(1, 2)
      .to(value.scalar_type());
}

}  // namespace

at::Tensor attend(const QueryKey& encoded, const at::Tensor& value, bool causal, const Site& site,
                  const EncodingStack& encoding) {
  if (encoding.rewrites_attention(site.layer)) {
    return attend_unfused(encoded, value, causal, site, encoding);
  }
  const Tokens& tokens = site.pass.tokens;
  std::optional<at::Tensor> mask;
  if (encoding.biases_logits(site.layer)) {
    mask = encoding.biased_mask(site, causal, value.scalar_type());
  } else if (tokens.layout().needs_mask() || tokens.first_new() > 0) {
    mask = tokens.visibility(causal);
  }
  const bool grouped = encoded.query.size(2) != value.size(2);
  return at::scaled_dot_product_attention(encoded.query.transpose(1, 2),
                                          encoded.key.transpose(1, 2), value.transpose(1, 2), mask,
                                          /*dropout_p=*/0, causal && !mask, std::nullopt, grouped)
      .transpose(1, 2);
}

Attention::Attention(ParameterStore& store, const std::string& name, const ModelShape& shape,
                     Deviations deviations)
    : shape_(shape),
      qkv_(store, name + ".qkv", shape.width,
           (shape.heads + (2 * shape.key_heads)) * shape.head_dim, deviations.inner),
      output_(store, name + ".output", shape.heads * shape.head_dim, shape.width,
              deviations.output) {}

at::Tensor Attention::operator()(const Site& site, const EncodingStack& encoding) const {
  const auto parts = qkv_(site.input)
                         .unflatten(2, {-1, shape_.head_dim})
                         .split_with_sizes({shape_.heads, shape_.key_heads, shape_.key_heads}, 2);
  QueryKey encoded = encoding.transform({parts[0], parts[1]}, site);
  at::Tensor value = parts[2];
  if (DecodeState* state = site.pass.state) {
    encoded.key = with_past(state->slot(this, kKeys), encoded.key);
    value = with_past(state->slot(this, kValues), value);
  }
  return output_(attend(encoded, value, shape_.causal, site, encoding).flatten(2));
}

}  // namespace phasor
