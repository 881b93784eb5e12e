#include "models/layers/block.h"

#include <fmt/format.h>

#include "platform/parameters/activation_checkpointing.h"

namespace phasor {
namespace {

const Parameter* add_gain(ParameterStore& store, const std::string& name, int64_t width,
                          double first) {
  return first == 0 ? nullptr : &store.add({name, {width}, constant(first), false, /*fp32=*/true});
}

}  // namespace

at::Tensor Mode::dropped(const at::Tensor& input, std::string_view place) const {
  if (dropout == 0 || positions.dim() == 1)
    return ops::dropout(input, dropout, key.with(place), positions);
  return ops::dropout(input.flatten(0, 1), dropout, key.with(place), positions.flatten())
      .view_as(input);
}

at::Tensor Mode::kept(double probability, std::string_view place) const {
  if (probability == 0 || !positions.defined()) return {};
  return ops::dropout(at::ones_like(positions, at::kFloat), probability,
                      key.with("path").with(place), positions);
}

Block::Block(ParameterStore& store, int64_t layer, const ModelShape& shape,
             const BlockOptions& options)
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

ops::BranchScale Block::mlp_scale(const Mode& mode) const {
  return {mlp_gain_, mode.kept(options_.drop_path, name_ + ".mlp")};
}

void Block::forward(Residual& residual, Pass& pass, const EncodingStack& encoding, const Mode& mode,
                    const Windows* windows) const {
  const auto entering = [&](const Norm& norm) {
    return options_.norms_after ? residual.folded().to(residual.precision) : norm(residual);
  };
  const auto leaving = [&](const Norm& norm, const at::Tensor& branch) {
    return options_.norms_after ? norm.of(branch) : branch;
  };
  const at::Tensor input = entering(attention_norm_);
  at::Tensor attended;
  if (windows != nullptr) {
    pass.spans = windows->spans();
    attended = windows->merge(attention_({pass, layer_, windows->partition(input)}, encoding));
  } else {
    attended = attention_({pass, layer_, input}, encoding, options_.outputs);
    if (options_.outputs > 0) residual.stream = residual.stream.slice(1, 0, options_.outputs);
  }
  residual.branch = mode.dropped(leaving(attention_norm_, attended), name_ + ".attention");
  residual.scale = {attention_gain_, mode.kept(options_.drop_path, name_ + ".attention")};
  residual.branch = mode.dropped(leaving(mlp_norm_, mlp_(entering(mlp_norm_))), name_ + ".mlp");
}

void Block::operator()(Residual& residual, Pass& pass, const EncodingStack& encoding,
                       const Mode& mode, const Windows* windows) const {
  if (!mode.activation_checkpointing) {
    forward(residual, pass, encoding, mode, windows);
    residual.scale = mlp_scale(mode);
    return;
  }
  const std::vector<std::string> terms = encoding.loss_terms();
  const TensorList outputs = checkpoint_activations(
      {residual.stream, residual.branch, pass.embeddings},
      [this, &encoding, &tokens = pass.tokens, precision = residual.precision,
       scale = residual.scale, mode, windows, terms](const TensorList& inputs) {
        Residual inner{inputs[0], inputs[1], precision, scale};
        Pass own{.tokens = tokens, .embeddings = inputs[2]};
        forward(inner, own, encoding, mode, windows);
        for (const auto& [term, sum] : own.losses) {
          TORCH_CHECK(std::ranges::count(terms, term) > 0, "the loss term ", term,
                      " was not declared");
        }
        TensorList results{inner.stream, inner.branch};
        for (const std::string& term : terms) {
          results.push_back(own.losses.contains(term) ? own.losses[term]
                                                      : inner.stream.new_zeros({}));
        }
        return results;
      });
  residual = {outputs[0], outputs[1], residual.precision, mlp_scale(mode)};
  for (size_t i = 0; i < terms.size(); ++i) pass.add_loss(terms[i], outputs[i + 2]);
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
