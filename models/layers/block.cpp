#include "models/layers/block.h"

#include <fmt/format.h>

#include "platform/ops/gelu/gelu.h"
#include "platform/parameters/recompute.h"

namespace phasor {

Block::Block(ParameterStore& store, int64_t layer, const ModelShape& shape, Deviations deviations)
    : layer_(layer),
      name_(fmt::format("blocks.{}", layer)),
      attention_norm_(store, name_ + ".attention_norm", shape.width),
      attention_(store, name_ + ".attention", shape, deviations),
      mlp_norm_(store, name_ + ".mlp_norm", shape.width),
      up_(store, name_ + ".mlp.up", shape.width, 4 * shape.width, deviations.inner),
      down_(store, name_ + ".mlp.down", 4 * shape.width, shape.width, deviations.output) {}

void Block::operator()(Residual& residual, Pass& pass, const EncodingStack& encoding,
                       const Dropout& dropout) const {
  const Site site{pass, layer_, attention_norm_(residual)};
  residual.branch = dropout(attention_(site, encoding), name_ + ".attention");
  const at::Tensor hidden = ops::bias_gelu(ops::linear(mlp_norm_(residual), up_.weight), up_.bias);
  residual.branch = dropout(down_(hidden), name_ + ".mlp");
}

void Block::recomputed(Residual& residual, Pass& pass, const EncodingStack& encoding,
                       const Dropout& dropout) const {
  const std::vector<std::string> terms = encoding.loss_terms();
  const TensorList outputs = phasor::recomputed(
      {residual.stream, residual.branch, pass.embeddings},
      [this, &encoding, &tokens = pass.tokens, precision = residual.precision, dropout,
       terms](const TensorList& inputs) {
        Residual inner{inputs[0], inputs[1], precision};
        Pass own{.tokens = tokens, .embeddings = inputs[2]};
        (*this)(inner, own, encoding, dropout);
        TensorList results{inner.stream, inner.branch};
        for (const std::string& term : terms) {
          results.push_back(own.losses.contains(term) ? own.losses[term]
                                                      : inner.stream.new_zeros({}));
        }
        return results;
      });
  residual.stream = outputs[0];
  residual.branch = outputs[1];
  for (size_t i = 0; i < terms.size(); ++i) pass.add_loss(terms[i], outputs[i + 2]);
}

}  // namespace phasor
