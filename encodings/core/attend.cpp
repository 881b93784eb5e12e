#include "encodings/core/attend.h"

#include <ATen/ATen.h>

#include "platform/attention/grid.h"
#include "platform/attention/sdpa.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

enum CacheSlot : uint8_t { kKeys, kValues };

at::Tensor append_to_kv_cache(at::Tensor& cache, const at::Tensor& fresh) {
  cache = cache.defined() ? at::cat({cache, fresh}, 1) : fresh.contiguous();
  return cache;
}

/// The mask of `Pass::spans`, as bool [rows, 1, queries, keys].
at::Tensor visible_in_windows(const Pass& pass, int64_t rows) {
  const at::Tensor groups = pass.spans.select(2, 0);
  const at::Tensor visible = groups.unsqueeze(2).eq(groups.unsqueeze(1)).unsqueeze(1);
  return visible.repeat({rows / groups.size(0), 1, 1, 1});
}

/// The attended values, and the weights.
std::pair<at::Tensor, at::Tensor> attend_unfused(const QueryKey& encoded, const at::Tensor& value,
                                                 bool causal, const Site& site,
                                                 const EncodingStack& encoding) {
  const int64_t heads = encoded.query.size(2);
  const auto per_head = [&](const at::Tensor& x) {
    return x.to(at::kFloat).repeat_interleave(heads / x.size(2), 2).transpose(1, 2);
  };
  at::Tensor logits = per_head(encoded.query).matmul(per_head(encoded.key).transpose(2, 3)) /
                      std::sqrt(value.size(3));
  if (const at::Tensor bias = encoding.bias(site); bias.defined()) logits = logits + bias;
  logits = encoding.rewrite_logits(logits, encoded, site);
  at::Tensor visible = site.pass.tokens.visibility(causal);
  if (site.pass.spans.defined()) visible = visible & visible_in_windows(site.pass, value.size(0));
  const at::Tensor weights = at::where(visible, logits, -INFINITY).softmax(3);
  const at::Tensor values = encoding.rewrite_values(weights.matmul(per_head(value)), weights, site);
  return {values.transpose(1, 2).to(value.scalar_type()), weights};
}

/// Whether our kernel is worth trying. LibTorch's are better for the one query of decoding, and on
/// a GPU wherever they need no mask.
bool wants_own_kernel(const at::Tensor& query, const Site& site, const EncodingStack& encoding) {
  constexpr int64_t kFewestQueries = 4;
  const Pass& pass = site.pass;
  const Layout& layout = pass.tokens.layout();
  if (pass.spans.defined() && layout.needs_mask()) return false;
  if (query.is_cpu()) return query.size(1) >= kFewestQueries || pass.tokens.first_new() == 0;
  return encoding.biases_logits(site.layer) || pass.spans.defined() || layout.window;
}

ops::QueryKeyValue encoded_heads(const ops::Projection& projection, bool causal, const Site& site,
                                 const EncodingStack& encoding, const void* layer,
                                 const QueryKeyNorm& norm) {
  DecodeState* state = site.pass.state;
  if (!norm && state == nullptr && !site.pass.watcher && !encoding.rewrites_attention(site.layer))
    return encoding.transform_in_place(projection, site);
  auto [projected, value] = ops::split(projection);
  if (norm) projected = norm(projected);
  QueryKey encoded = encoding.transform(projected, site);
  if (state != nullptr) {
    encoded.key = append_to_kv_cache(state->slot(layer, kKeys), encoded.key);
    value = append_to_kv_cache(state->slot(layer, kValues), value);
  }
  if (site.pass.watcher) {
    const auto losses = site.pass.losses;  // The hooks run again for the output.
    site.pass.watcher(site.layer, site.pass.tokens, projected,
                      attend_unfused(encoded, value, causal, site, encoding).second);
    site.pass.losses = losses;
  }
  return {encoded, value};
}

}  // namespace

at::Tensor attend(const QueryKey& encoded, const at::Tensor& value, bool causal, const Site& site,
                  const EncodingStack& encoding) {
  const profile::Span span("attend", profile::Part::Attention);
  if (encoding.rewrites_attention(site.layer)) {
    return attend_unfused(encoded, value, causal, site, encoding).first;
  }
  const Tokens& tokens = site.pass.tokens;
  const std::vector<LogitBias> biases = encoding.biases(site);
  if (biases.size() <= 1 && wants_own_kernel(encoded.query, site, encoding)) {
    const ops::AttentionRule rule{causal,
                                  biases.empty() ? ops::TableBias{} : as_table(biases[0], tokens),
                                  site.pass.spans.defined() ? site.pass.spans : tokens.spans()};
    if (ops::fuses_attention(encoded, rule)) return ops::attention(encoded, value, rule);
  }
  std::optional<at::Tensor> mask;
  if (!biases.empty()) {
    mask = biased_mask(biases, site.pass, causal, value.scalar_type());
  } else if (tokens.layout().needs_mask() || tokens.first_new() > 0 || is_mixed(tokens.layout())) {
    if (at::Tensor apart = attend_by_sample(encoded, value, causal, tokens); apart.defined())
      return apart;
    mask = tokens.visibility(causal);
  }
  if (site.pass.spans.defined()) {
    const at::Tensor visible = visible_in_windows(site.pass, value.size(0));
    mask = !mask                       ? visible
           : mask->is_floating_point() ? at::where(visible, *mask, -INFINITY)
                                       : visible & *mask;
  }
  return fused_attention(encoded, value, mask, causal && !mask);
}

at::Tensor self_attention(const ops::Projection& projection, bool causal, const Site& site,
                          const EncodingStack& encoding, const void* layer,
                          const QueryKeyNorm& norm) {
  const auto [encoded, value] = encoded_heads(projection, causal, site, encoding, layer, norm);
  return attend(encoded, value, causal, site, encoding).flatten(2);
}

AttentionBytes attention_bytes(const EncodingStack& encoding, int64_t layer,
                               const ModelShape& shape, int64_t samples, int64_t tokens,
                               at::Device device, at::ScalarType precision) {
  const uint64_t logits = shape.heads * tokens * tokens;
  const bool fuses_bias = encoding.bias_count(layer) == 1 && !encoding.rewrites_attention(layer) &&
                          ops::fuses_table_bias(device, precision, shape.head_dim);
  const bool has_mask = encoding.biases_logits(layer) && !fuses_bias;
  return {has_mask ? logits * (sizeof(float) + at::elementSize(precision)) : 0,
          encoding.rewrites_attention(layer) ? samples * logits * 2 * sizeof(float) : 0};
}

}  // namespace phasor
