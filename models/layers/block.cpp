#include "models/layers/block.h"

#include <fmt/format.h>

#include "platform/ops/gelu/gelu.h"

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

}  // namespace phasor
