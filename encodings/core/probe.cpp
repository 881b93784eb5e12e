#include "encodings/core/probe.h"

#include <ATen/ATen.h>

#include "encodings/core/stack.h"

namespace phasor {

at::Tensor probe_scores(const EncodingChoice& choice, const Config& config, const Layout& layout,
                        int64_t heads, int64_t head_dim) {
  const ModelShape shape{1, heads, heads, head_dim, heads * head_dim, true, layout};
  ParameterStore store;
  const EncodingStack stack(choice, shape, config, store);
  store.allocate(at::kCPU, at::kFloat);
  store.initialize(0);

  const int64_t count = layout.tokens();
  const Tokens tokens(layout, at::kCPU);
  Pass pass{tokens};
  const at::Tensor input = at::zeros({1, count, shape.width});
  stack.embed(input, pass);
  const Site site{pass, 0, input};

  const at::Tensor channel = at::arange(head_dim, at::kFloat).repeat({1, count, heads, 1});
  const QueryKey encoded = stack.transform({(channel + 1).sin(), ((2 * channel) + 1).cos()}, site);
  at::Tensor scores = at::einsum("bqhd,bkhd->bhqk", {encoded.query, encoded.key});
  if (const at::Tensor bias = stack.bias(site); bias.defined()) scores = scores + bias;
  return stack.rewrite_logits(scores, encoded, site)[0][0].contiguous();
}

}  // namespace phasor
