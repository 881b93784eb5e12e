#include "encodings/core/attend_split.h"

#include "encodings/core/attend.h"
#include "encodings/core/checkpoint_layer.h"
#include "platform/attention/blocks.h"
#include "platform/attention/split_attention.h"
#include "platform/core/arithmetic.h"

namespace phasor {
namespace {

/// A rank's encoded queries and keys, and the description of the whole rows.
struct SplitLayer {
  QueryKey encoded;
  ops::AttentionSpec spec;
};

/// `inputs` are this rank's queries, keys and layer input.
SplitLayer encode_split(const TensorList& inputs, bool causal, Pass& pass, int64_t layer,
                        const EncodingStack& encoding) {
  const SequenceSplit& split = *pass.split;
  const WholeInputs needs = encoding.whole_inputs(layer);
  const auto whole = [&](const at::Tensor& own, bool is_read) {
    return is_read ? split.gather(own) : stand_in_for_whole(own, pass);
  };
  const Site site{pass, layer, whole(inputs[2], needs.input)};
  QueryKey own{inputs[0], inputs[1]};
  if (!needs.heads)
    own = encoding.transform(own, site, [&](const at::Tensor& all) { return split.own(all); });
  QueryKey all{whole(own.query, needs.heads), whole(own.key, needs.heads)};
  if (needs.heads) {
    all = encoding.transform(all, site);
    own = {split.own(all.query), split.own(all.key)};
  }
  return {own, describe_attention(all, causal, site, encoding)};
}

std::vector<at::Tensor*> tensors_of(SplitLayer& layer) {
  std::vector<at::Tensor*> places{&layer.encoded.query, &layer.encoded.key};
  for (at::Tensor* place : ops::differentiable_in(layer.spec)) {
    if (place->defined()) places.push_back(place);
  }
  return places;
}

/// `encode_split`, of which backward keeps only the inputs.
SplitLayer encode_checkpointed(const TensorList& inputs, bool causal, const Site& site,
                               const EncodingStack& encoding) {
  const auto first = std::make_shared<SplitLayer>();
  const TensorList outputs =
      checkpoint_layer(inputs, site.pass, site.layer, encoding,
                       [causal, layer = site.layer, &encoding, result = std::weak_ptr(first)](
                           const TensorList& own, Pass& pass) {
                         SplitLayer encoded = encode_split(own, causal, pass, layer, encoding);
                         TensorList tensors;
                         for (const at::Tensor* place : tensors_of(encoded))
                           tensors.push_back(*place);
                         if (const auto wanted = result.lock()) *wanted = std::move(encoded);
                         return tensors;
                       });
  auto output = outputs.begin();
  for (at::Tensor* place : tensors_of(*first)) {
    // The kernels skip the gradient of a constant bias.
    if (place->requires_grad()) *place = *output;
    ++output;
  }
  return std::move(*first);
}

at::Tensor attend_encoded(const SplitLayer& encoded, const at::Tensor& value, Pass& pass,
                          const void* layer) {
  if (pass.state != nullptr) {
    extend_cache(*pass.state, layer, pass.split->gather(encoded.encoded.key),
                 pass.split->gather(value));
  }
  const profile::Span span("attend", profile::Part::Attention);
  return ops::split_attention(encoded.encoded, value, encoded.spec, pass.split);
}

bool has_block_hooks(const EncodingStack& encoding, int64_t layer) {
  return std::ranges::any_of(encoding.in_layer(layer), &NamedEncoding::works_by_blocks);
}

/// The elements of a token that a layer gathers for its hooks.
int64_t hook_elements(const EncodingStack& stack, int64_t layer, const ModelShape& shape) {
  const WholeInputs needs = stack.whole_inputs(layer);
  return (needs.input ? shape.width : 0) +
         (needs.heads ? (shape.heads + shape.key_heads) * shape.head_dim : 0);
}

}  // namespace

at::Tensor attend_split(const ops::QueryKeyValue& heads, bool causal, const Site& site,
                        const EncodingStack& encoding, const void* layer) {
  TORCH_CHECK(!site.pass.watcher, "the attention weights of a split pass cannot be watched");
  const TensorList inputs{heads.pair.query, heads.pair.key, site.input, heads.value};
  if (has_block_hooks(encoding, site.layer)) {
    // Attention by blocks would keep its own copy of all keys, so it is repeated too.
    return checkpoint_layer(
        inputs, site.pass, site.layer, encoding,
        [causal, number = site.layer, &encoding, layer](const TensorList& own, Pass& pass) {
          return TensorList{attend_encoded(encode_split(own, causal, pass, number, encoding),
                                           own[3], pass, layer)};
        })[0];
  }
  const WholeInputs needs = encoding.whole_inputs(site.layer);
  return attend_encoded(needs.input || needs.heads
                            ? encode_checkpointed(inputs, causal, site, encoding)
                            : encode_split(inputs, causal, site.pass, site.layer, encoding),
                        heads.value, site.pass, layer);
}

ops::AttentionBytes split_attention_bytes(const EncodingStack& stack, int64_t layer,
                                          const ModelShape& shape, int64_t samples, int64_t tokens,
                                          const Hardware& hardware, bool differentiates) {
  const uint64_t element = samples * at::elementSize(hardware.precision);
  const int64_t own = divide_up(tokens, hardware.context_ranks);
  const int64_t keys = 2 * shape.key_heads * shape.head_dim;
  const int64_t queries = shape.heads * shape.head_dim;
  const int64_t hooks = hook_elements(stack, layer, shape);
  const bool by_blocks = has_block_hooks(stack, layer);
  const int64_t groups = by_blocks ? 1 : ops::key_head_groups(shape.key_heads);
  // A tensor and its buffer; in backward also a hook's result, the gradients and their buffers.
  const int64_t copies = differentiates ? 6 : 3;
  const int64_t whole = (copies * (hooks + (keys / groups))) + (differentiates ? keys : 0);
  const ops::AttentionBytes hooked =
      attention_bytes(stack, layer, shape, samples, tokens, tokens, hardware.device);
  // Attention's output is kept twice, and so are the inputs of hooks that run again.
  return {element * own * (queries + (hooks > 0 ? queries + keys : 0)),
          (element * tokens * whole) + hooked.working};
}

double split_bytes_per_token(const EncodingStack& stack, const ModelShape& shape,
                             const Hardware& hardware) {
  // All is gathered in forward and again in backward, and its gradient is scattered.
  size_t bytes = stack.reads_embeddings() ? 2 * shape.width * sizeof(float) : 0;
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    bytes += 3 * ((2 * shape.key_heads * shape.head_dim) + hook_elements(stack, layer, shape)) *
             at::elementSize(hardware.precision);
  }
  return static_cast<double>(bytes) * (hardware.context_ranks - 1) / hardware.context_ranks;
}

}  // namespace phasor
