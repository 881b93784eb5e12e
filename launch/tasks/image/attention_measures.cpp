#include "launch/tasks/image/image_evaluator.h"
#include "platform/attention/grid.h"

namespace phasor {
namespace {

at::Tensor neighbour_correlation(const at::Tensor& heads) {
  at::Tensor rings = heads.to(at::kFloat).unflatten(3, {heads.size(3) % 2 == 0 ? 2 : 1, -1});
  rings = rings - rings.mean(4, /*keepdim=*/true);
  return (rings * rings.roll(1, 4)).mean() / rings.square().mean().clamp_min(1e-30);
}

}  // namespace

at::Tensor measure_attention(const Tokens& tokens, const ops::QueryKey& projected,
                             const at::Tensor& weights) {
  const int64_t first = tokens.layout().tokens() - image_grid(tokens.layout())->area();
  const at::Tensor places = tokens.coordinates()[0].slice(0, first).to(at::kFloat);
  const at::Tensor distances = (places.unsqueeze(1) - places).square().sum(2).sqrt();
  const at::Tensor of_queries = weights.slice(2, first);
  const at::Tensor on_image = of_queries.slice(3, first);
  return at::stack({((on_image * distances).sum(3) / on_image.sum(3).clamp_min(1e-30)).mean(),
                    -at::xlogy(of_queries, of_queries).sum(3).mean(),
                    neighbour_correlation(projected.query.slice(1, first)),
                    neighbour_correlation(projected.key.slice(1, first))});
}

}  // namespace phasor
