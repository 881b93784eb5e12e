#include "launch/check/specimen.h"

#include <ATen/ATen.h>

namespace phasor {
namespace {

constexpr double kShake = 0.1;

ModelShape with_layout(ModelShape shape, const Layout& layout) {
  shape.layout = layout;
  shape.causal = layout.has(TokenKind::Text);
  return shape;
}

at::Tensor exact_in_bf16(const at::Tensor& values) {
  return values.to(at::kBFloat16).to(at::kFloat);
}

}  // namespace

Specimen::Specimen(const Subject& subject, const Layout& layout, at::ScalarType precision)
    : shape_(with_layout(subject.shape, layout)),
      precision_(precision),
      encoding_(subject.choice, shape_, subject.config, store_) {
  const double deviation = 1 / std::sqrt(shape_.width);
  for (int64_t layer = 0; layer < shape_.layers; ++layer) {
    layers_.emplace_back(store_, std::to_string(layer), shape_,
                         AttentionOptions{{deviation}, {deviation}});
  }
  store_.allocate(subject.device, precision);
  store_.initialize(0);
  for (const auto& [name, values] : parameters()) {
    values.add_(random_normal(values.sizes(), RandomKey(1).with(name)).to(subject.device), kShake);
  }
  store_.refresh_compute_weights();
  store_.connect(this);
}

at::Tensor Specimen::input(int64_t tokens, uint64_t seed) const {
  return exact_in_bf16(random_normal({2, tokens, shape_.width}, RandomKey(seed)))
      .to(store_.device());
}

at::Tensor Specimen::output(const at::Tensor& embeddings, Pass& pass) const {
  at::Tensor stream = encoding_.embed(embeddings, pass);
  for (int64_t layer = 0; layer < shape_.layers; ++layer) {
    stream = stream + layers_[layer]({pass, layer, stream.to(precision_)}, encoding_);
  }
  return stream - embeddings;
}

at::Tensor Specimen::output(const at::Tensor& embeddings, const Layout& layout) const {
  const Tokens tokens(layout, store_.device());
  Pass pass{tokens};
  return output(embeddings, pass);
}

Specimen::Encoded Specimen::encode(const at::Tensor& embeddings, const Layout& layout) const {
  const Tokens tokens(layout, store_.device());
  Pass pass{tokens};
  const at::Tensor input = exact_in_bf16(encoding_.embed(embeddings, pass)).to(precision_);
  const at::Tensor query = input.unflatten(2, {shape_.heads, shape_.head_dim});
  const QueryKey before{query, query.roll(1, 3).flip(2)};
  std::vector<at::Tensor> queries;
  std::vector<at::Tensor> keys;
  std::vector<at::Tensor> all_scores;
  for (int64_t layer = 0; layer < shape_.layers; ++layer) {
    const Site site{pass, layer, input};
    const QueryKey after = encoding_.transform(before, site);
    at::Tensor scores =
        at::einsum("bqhd,bkhd->bhqk", {after.query.to(at::kFloat), after.key.to(at::kFloat)}) /
        std::sqrt(shape_.head_dim);
    if (const at::Tensor bias = encoding_.bias(site); bias.defined()) scores = scores + bias;
    queries.push_back(after.query);
    keys.push_back(after.key);
    all_scores.push_back(encoding_.rewrite_logits(scores, after, site));
  }
  const auto each_layer = [&](const at::Tensor& x) { return x.repeat({shape_.layers, 1, 1, 1}); };
  return {QueryKey{each_layer(before.query), each_layer(before.key)},
          QueryKey{at::cat(queries), at::cat(keys)}, at::cat(all_scores)};
}

NamedTensors Specimen::parameters() const {
  NamedTensors own = store_.views(store_.master());
  std::erase_if(own, [](const auto& entry) { return !entry.first.starts_with("encoding."); });
  return own;
}

at::Tensor Specimen::accumulator(const Parameter& parameter) {
  at::Tensor& sum = gradients_[parameter.spec().name];
  if (!sum.defined()) sum = at::zeros_like(parameter.value(), at::kFloat);
  return sum;
}

}  // namespace phasor
