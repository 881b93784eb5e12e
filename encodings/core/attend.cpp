#include "encodings/core/attend.h"

#include "encodings/core/attend_split.h"
#include "platform/attention/blocks.h"

namespace phasor {
namespace {

enum CacheSlot : uint8_t { kKeys, kValues };

std::optional<at::Tensor> attend_fused(const QueryKey& encoded, const at::Tensor& value,
                                       ops::AttentionSpec rest, const Site& site,
                                       const EncodingStack& encoding) {
  const std::vector<const NamedEncoding*>& all = encoding.in_layer(site.layer);
  if (rest.at_once || rest.rule || rest.first_query > 0 || site.pass.watcher ||
      std::ranges::count_if(all, &NamedEncoding::works_by_blocks) != 1)
    return {};
  const NamedEncoding& only = **std::ranges::find_if(all, &NamedEncoding::works_by_blocks);
  if (!only.overrides().fused_scores) return {};
  rest.scores = nullptr;
  return only.call("fused_scores", site.layer, [&](const Encoding& own) {
    std::optional<at::Tensor> output = own.fused_scores(encoded, value, rest);
    if (output) {
      expect_sizes("an output", *output,
                   {value.size(0), value.size(1), encoded.query.size(2), value.size(3)},
                   value.device());
    }
    return output;
  });
}

}  // namespace

std::pair<at::Tensor, at::Tensor> extend_cache(DecodeState& state, const void* layer,
                                               const at::Tensor& key, const at::Tensor& value) {
  return {state.append(layer, kKeys, key), state.append(layer, kValues, value)};
}

at::Tensor self_attention(const ops::Projection& projection, bool causal, const Site& site,
                          const EncodingStack& encoding, const void* layer,
                          const QueryKeyNorm& norm) {
  Pass& pass = site.pass;
  QueryKey projected;
  ops::QueryKeyValue heads;
  const bool is_only_attended =
      std::ranges::none_of(encoding.in_layer(site.layer), &NamedEncoding::works_by_blocks) &&
      !encoding.rewrites_attention(site.layer) && !pass.watcher;
  if (is_only_attended && !norm && pass.state == nullptr && !pass.split) {
    heads = encoding.transform_in_place(projection, site);
  } else {
    heads = ops::split(projection);
    projected = norm ? norm(heads.pair) : heads.pair;
    if (pass.split)
      return attend_split({projected, heads.value}, causal, site, encoding, layer).flatten(2);
    heads.pair = encoding.transform(projected, site);
  }
  auto& [encoded, value] = heads;
  ops::AttentionSpec spec = describe_attention(encoded, causal, site, encoding);
  if (pass.state != nullptr)
    std::tie(encoded.key, value) = extend_cache(*pass.state, layer, encoded.key, value);
  add_rewrites(spec, encoded, site, encoding);
  if (pass.watcher) {
    const auto losses = pass.losses;  // The rewrites run again for the output.
    const ops::AttentionBlock all = ops::last_block(encoded, value, spec);
    pass.watcher(site.layer, pass.tokens, projected,
                 ops::weigh(ops::logits_of(all, spec), all, spec).weights);
    pass.losses = losses;
  }
  const profile::Span span("attend", profile::Part::Attention);
  if (const auto fused = attend_fused(encoded, value, spec, site, encoding))
    return fused->flatten(2);
  return ops::attention(encoded, value, spec).output.flatten(2);
}

}  // namespace phasor
