#include "models/detection/query_layers.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numbers>

#include "platform/attention/sdpa.h"

namespace phasor {

void QueryShape::declare_shape(Keys& keys, const std::string& table) {
  keys.add(table + "width", width, "Hidden size of the head's transformer").between(4, 1 << 14);
  keys.add(table + "heads", heads, "Attention heads of the head's transformer").between(1, 256);
  keys.add(table + "queries", queries, "Object queries: the most predictions per image")
      .between(1, 1 << 14);
  keys.add(table + "encoder_layers", encoder_layers,
           "Encoder layers, with deformable attention over the feature maps")
      .between(0, 64);
  keys.add(table + "decoder_layers", decoder_layers, "Decoder layers").between(1, 64);
  keys.add(table + "encoder_mlp_width", encoder_mlp_width, "MLP hidden size in the encoder")
      .between(1, 1 << 16);
  keys.add(table + "decoder_mlp_width", decoder_mlp_width, "MLP hidden size in the decoder")
      .between(1, 1 << 16);
}

void QueryShape::check_shape(const Config& config, const std::string& table) const {
  if (width % 4 != 0 || width % heads != 0)
    config.refuse(table + "width",
                  fmt::format("must be a multiple of 4 and of {}heads, which is {}", table, heads));
}

at::Tensor sine_embedding(const at::Tensor& coordinates, int64_t each) {
  const at::Tensor numbers = at::arange(each, coordinates.options());
  const at::Tensor is_cosine = numbers.remainder(2);
  const at::Tensor frequencies =
      at::pow(10000, (is_cosine - numbers) / each) * (2 * std::numbers::pi);
  const at::Tensor ordered =
      at::cat({coordinates.slice(-1, 0, 2).flip(-1), coordinates.slice(-1, 2)}, -1);
  return at::addcmul(is_cosine * (std::numbers::pi / 2), ordered.unsqueeze(-1), frequencies)
      .sin_()
      .flatten(-2);
}

Perceptron::Perceptron(ParameterStore& store, const std::string& name,
                       const std::vector<int64_t>& widths, const Initializer& weights,
                       const Initializer& last) {
  for (size_t i = 0; i + 1 < widths.size(); ++i) {
    layers_.emplace_back(
        store, fmt::format("{}.{}", name, i), widths[i], widths[i + 1],
        ConvolutionOptions{.weights = last && i + 2 == widths.size() ? last : weights});
  }
}

at::Tensor Perceptron::operator()(at::Tensor input) const {
  for (size_t i = 0; i + 1 < layers_.size(); ++i) input = layers_[i](input).relu_();
  return layers_.back()(input);
}

at::Tensor post_norm(const Norm& norm, const at::Tensor& stream, const at::Tensor& branch) {
  Residual residual{stream, branch.to(at::kFloat), at::kFloat};
  return norm(residual);
}

QueryAttention::QueryAttention(ParameterStore& store, const std::string& name,
                               const QueryShape& shape)
    : heads_(shape.heads),
      query_(store, name + ".query", shape.width, shape.width),
      key_(store, name + ".key", shape.width, shape.width),
      value_(store, name + ".value", shape.width, shape.width),
      output_(store, name + ".output", shape.width, shape.width),
      norm_(store, name + ".norm", shape.width) {}

at::Tensor QueryAttention::operator()(const at::Tensor& stream, const at::Tensor& queries,
                                      const at::Tensor& keys, const at::Tensor& values,
                                      const at::Tensor& visible) const {
  const auto by_head = [&](const at::Tensor& all) { return all.unflatten(2, {heads_, -1}); };
  const ops::QueryKey projected{by_head(query_(queries)), by_head(key_(keys))};
  const at::Tensor attended =
      fused_attention(projected, by_head(value_(values)),
                      visible.defined() ? std::optional(visible) : std::nullopt, /*causal=*/false);
  return post_norm(norm_, stream, output_(attended.flatten(2)));
}

}  // namespace phasor
