#include "models/layers/block.h"

#include <fmt/format.h>

#include "encodings/core/checkpoint_layer.h"
#include "platform/attention/sequence_split.h"

namespace phasor {
namespace {

const Parameter* add_gain(ParameterStore& store, const std::string& name, int64_t width,
                          double first) {
  return first == 0 ? nullptr : &store.add({name, {width}, constant(first), false, /*fp32=*/true});
}

}  // namespace

at::Tensor Mode::dropped(const at::Tensor& input, std::string_view place,
                         const SequenceSplit* split) const {
  if (dropout == 0) return input;
  if (positions.dim() == 2) {
    const at::Tensor own = split != nullptr ? split->own(positions) : positions;
    return ops::dropout(input.flatten(0, 1), dropout, key.with(place), own.flatten())
        .view_as(input);
  }
  if (split == nullptr) return ops::dropout(input, dropout, key.with(place), positions);
  TensorList chunks = input.chunk(2, 1);
  for (size_t which = 0; which < chunks.size(); ++which) {
    chunks[which] = ops::dropout(chunks[which], dropout, key.with(place), positions,
                                 split->starts().at(which) * input.size(2));
  }
  return at::cat(chunks, 1);
}

at::Tensor Mode::kept(double probability, std::string_view place) const {
  if (probability == 0 || !positions.defined()) return {};
  return ops::dropout(at::ones_like(positions, at::kFloat), probability,
                      key.with("path").with(place), positions);
}

Block::Block(const ParameterStore::BlockScope& /*declaring*/, ParameterStore& store, int64_t layer,
             const ModelShape& shape, const BlockOptions& options)
    : layer_(layer),
      name_(fmt::format("blocks.{}", layer)),
      shape_(shape),
      options_(options),
      attention_norm_(store, name_ + ".attention_norm", shape.width, options.norm_epsilon,
                      options.norm),
      attention_(store, name_ + ".attention", shape, options.attention),
      attention_gain_(add_gain(store, name_ + ".attention_gain", shape.width, options.layer_scale)),
      mlp_norm_(store, name_ + ".mlp_norm", shape.width, options.norm_epsilon, options.norm),
      mlp_(store, name_ + ".mlp", shape.width, options.hidden(shape.width), shape.width,
           options.mlp),
      mlp_gain_(add_gain(store, name_ + ".mlp_gain", shape.width, options.layer_scale)) {}

ops::BranchOptions Block::mlp_branch_options(const Mode& mode) const {
  return {mlp_gain_, mode.kept(options_.drop_path, name_ + ".mlp"),
          has_direct_branches(mode) ? mlp_.output_bias() : nullptr};
}

void Block::forward(Residual& residual, Pass& pass, const EncodingStack& encoding, const Mode& mode,
                    const Windows* windows) const {
  const bool is_direct = has_direct_branches(mode);
  const auto bias_gradient = is_direct ? ops::BiasGradient::Deferred : ops::BiasGradient::Summed;
  const auto entering = [&](const Norm& norm, const ops::TokenOrder& order) {
    return options_.norms_after ? ops::to_places(residual.folded().to(residual.precision), order)
                                : norm(residual, order);
  };
  const auto leaving = [&](const Norm& norm, const at::Tensor& branch, const char* place) {
    return mode.dropped(options_.norms_after ? norm.of(branch) : branch, name_ + place,
                        pass.split.get());
  };
  const ops::TokenOrder order = windows != nullptr ? windows->order() : ops::TokenOrder{};
  const at::Tensor input = entering(attention_norm_, order);
  if (windows != nullptr) {
    pass.spans = windows->spans();
    residual.branch = windows->merge(attention_(
        {mode.seeded(pass), layer_, windows->partition(input)}, encoding, 0, bias_gradient));
  } else {
    residual.branch =
        attention_({mode.seeded(pass), layer_, input}, encoding, options_.outputs, bias_gradient);
    if (options_.outputs > 0) residual.stream = residual.stream.slice(1, 0, options_.outputs);
  }
  residual.branch_options = {attention_gain_, mode.kept(options_.drop_path, name_ + ".attention")};
  if (is_direct) {
    residual.branch_options.bias = attention_.output_bias();
    residual.branch_options.order = order;
  } else {
    residual.branch =
        leaving(attention_norm_, ops::from_places(residual.branch, order), ".attention");
  }
  residual.branch = leaving(mlp_norm_, mlp_(entering(mlp_norm_, {}), bias_gradient), ".mlp");
}

void Block::operator()(Residual& residual, Pass& pass, const EncodingStack& encoding,
                       const Mode& mode, const Windows* windows) const {
  if (!mode.activation_checkpointing) {
    forward(residual, pass, encoding, mode, windows);
    residual.branch_options = mlp_branch_options(mode);
    return;
  }
  const TensorList outputs = checkpoint_layer(
      {residual.stream, residual.branch}, pass, layer_, encoding,
      [this, &encoding, precision = residual.precision, branch_options = residual.branch_options,
       mode, windows](const TensorList& inputs, Pass& own) {
        Residual inner{inputs[0], inputs[1], precision, branch_options};
        forward(inner, own, encoding, mode, windows);
        return TensorList{inner.stream, inner.branch};
      });
  residual = {outputs[0], outputs[1], residual.precision, mlp_branch_options(mode)};
}

// The stream twice, in fp32; and two norms, the projection, the encoded query and key, attention's
// output, any branches that have a gain, the MLP's hidden values, and fp32 copies for inner norms.
uint64_t Block::bytes_per_token(at::ScalarType precision) const {
  const int64_t width = shape_.width;
  const int64_t normed_heads =
      options_.attention.query_key_epsilon > 0 ? 3 * (shape_.heads + shape_.key_heads) : 0;
  const int64_t elements =
      (width * (mlp_gain_ != nullptr ? 4 : 2)) +
      (options_.attention.inner_epsilon > 0 ? 3 * width : 0) + mlp_.inner_elements() +
      (shape_.head_dim * ((2 * shape_.heads) + (2 * shape_.key_heads) + normed_heads));
  return (2 * width * sizeof(float)) + (elements * at::elementSize(precision));
}

}  // namespace phasor
