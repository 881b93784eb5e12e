#pragma once

#include "models/layers/linear.h"
#include "platform/core/extent.h"

/// Layers over feature maps, which are [batch, rows, columns, channels].
namespace phasor {

inline Extent extent_of(const at::Tensor& map) { return {map.size(1), map.size(2)}; }

/// Bilinear.
at::Tensor resized_map(const at::Tensor& map, Extent size);
/// `count` of its rows from `first`, in fp32, without the memory for the others.
at::Tensor resized_rows(const at::Tensor& map, Extent size, int64_t first, int64_t count);

/// Xavier (Glorot) uniform initialisation of a weight [out, ..., in].
Initializer glorot();
/// PyTorch's default for such a weight: uniform within 1 / sqrt(fan_in).
Initializer fan_in_uniform();

struct ConvolutionOptions {
  int64_t side = 1;  ///< Odd. Zeros around the map keep its size.
  int64_t stride = 1;
  bool bias = true;
  Initializer weights = glorot();
  Initializer biases = constant(0);
};

/// Its weight is [out, side, side, in], or [out, in] for a side of 1, which takes any shape. Its
/// input is rounded to the weight's precision.
class Convolution {
 public:
  Convolution(ParameterStore& store, const std::string& name, int64_t in, int64_t out,
              const ConvolutionOptions& options = {});
  at::Tensor operator()(const at::Tensor& map) const;

 private:
  int64_t side_;
  int64_t stride_;
  const Parameter& weight_;
  const Parameter* bias_;
};

/// Bilinear upsampling, then a 3 x 3 convolution without a bias. Both are linear, so the nine
/// matrices of the weight [3 * 3 * out, in] multiply the small map, before upsampling.
class UpsamplingConvolution {
 public:
  UpsamplingConvolution(ParameterStore& store, const std::string& name, int64_t in, int64_t out,
                        const Initializer& weights)
      : taps_(store, name, in, 9 * out, {.bias = false, .weights = weights}) {}
  at::Tensor operator()(const at::Tensor& map, Extent size) const;

 private:
  Convolution taps_;
};

/// Over 32 groups of channels, or fewer where one would have a single channel.
class GroupNorm {
 public:
  GroupNorm(ParameterStore& store, const std::string& name, int64_t width);
  /// Returns fp32.
  at::Tensor operator()(const at::Tensor& map) const;

 private:
  const Parameter& weight_;
  const Parameter& bias_;
};

/// A convolution, and a GroupNorm named NAME.norm.
class NormedConvolution {
 public:
  NormedConvolution(ParameterStore& store, const std::string& name, int64_t in, int64_t out,
                    const ConvolutionOptions& options = {})
      : convolution_(store, name, in, out, options), norm_(store, name + ".norm", out) {}
  /// Returns fp32.
  at::Tensor operator()(const at::Tensor& map) const { return norm_(convolution_(map)); }

 private:
  Convolution convolution_;
  GroupNorm norm_;
};

}  // namespace phasor
