#pragma once

#include "models/layers/convolution.h"
#include "platform/config/config.h"

/// The parts of DETR-like transformers. All take and return fp32 [batch, tokens, width], and
/// compute in the precision of their weights.
namespace phasor {

struct QueryShape {
  int64_t width = 256;
  int64_t heads = 8;
  int64_t queries = 0;
  int64_t encoder_layers = 6;
  int64_t decoder_layers = 0;
  int64_t encoder_mlp_width = 0;
  int64_t decoder_mlp_width = 2048;

  /// `table` ends in a dot.
  void declare_shape(Keys& keys, const std::string& table);
  void check_shape(const Config& config, const std::string& table) const;
};

/// Sines and cosines of 2 pi times `coordinates` [..., n] = (x, y, ...): `each` channels for y,
/// then as many for x and for each of the others.
at::Tensor sine_embedding(const at::Tensor& coordinates, int64_t each);

/// An MLP: projections NAME.0, NAME.1, ... with ReLU between them. The result has their precision.
class Perceptron {
 public:
  Perceptron(ParameterStore& store, const std::string& name, const std::vector<int64_t>& widths,
             const Initializer& weights, const Initializer& last = {});
  at::Tensor operator()(at::Tensor input) const;

 private:
  std::vector<Convolution> layers_;
};

/// The LayerNorm of `stream` plus `branch`.
at::Tensor post_norm(const Norm& norm, const at::Tensor& stream, const at::Tensor& branch);

class FeedForward {
 public:
  FeedForward(ParameterStore& store, const std::string& name, int64_t width, int64_t hidden)
      : network_(store, name, {width, hidden, width}, glorot()),
        norm_(store, name + ".norm", width) {}
  at::Tensor operator()(const at::Tensor& stream) const {
    return post_norm(norm_, stream, network_(stream));
  }

 private:
  Perceptron network_;
  Norm norm_;
};

class QueryAttention {
 public:
  QueryAttention(ParameterStore& store, const std::string& name, const QueryShape& shape);

  /// `visible` is bool [batch, 1, queries, keys], or undefined for all.
  at::Tensor operator()(const at::Tensor& stream, const at::Tensor& queries, const at::Tensor& keys,
                        const at::Tensor& values, const at::Tensor& visible = {}) const;

 private:
  int64_t heads_;
  Convolution query_;
  Convolution key_;
  Convolution value_;
  Convolution output_;
  Norm norm_;
};

}  // namespace phasor
