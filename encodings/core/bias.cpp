#include "encodings/core/bias.h"

#include <ATen/ATen.h>

namespace phasor {

at::Tensor LogitBias::expand(const Tokens& tokens) const {
  TORCH_CHECK(slopes.defined() != table.defined(), "a LogitBias has either slopes or a table");
  const at::Tensor& positions = tokens.positions();
  const at::Tensor offset = tokens.only_new(positions).unsqueeze(2) - positions.unsqueeze(1);
  const at::Tensor index = rule == IndexRule::Distance ? offset.abs() : offset;
  if (slopes.defined()) return slopes.view({1, -1, 1, 1}) * index.unsqueeze(1).to(at::kFloat);
  const int64_t last = table.size(1) - 1;
  const at::Tensor entry = (rule == IndexRule::Offset ? index + (last / 2) : index).clamp(0, last);
  return at::embedding(table.t(), entry).permute({0, 3, 1, 2});
}

}  // namespace phasor
