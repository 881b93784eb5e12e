#pragma once

#include "models/model.h"
#include "models/vision/options.h"
#include "platform/parameters/backward.h"

namespace phasor {

/// A pass's optional hook, and its auxiliary losses.
struct PassExtras {
  AttentionWatcher watcher;
  /// The encodings' terms, as sums over `ImageModel::tokens` tokens a sample.
  std::map<std::string, at::Tensor> losses;
};

/// A classifier of images of any size. Sizes are in pixels.
class ImageModel : public Model {
 public:
  /// Crops the output of `ops::patches`, for images of `size`, to the patches that the model takes.
  at::Tensor taken(const at::Tensor& patches, Extent size) const;
  /// From those patches to fp32 [batch, classes].
  at::Tensor logits(const at::Tensor& patches, const Mode& mode, PassExtras& extras) const;
  /// The residual stream after each of the ascending `layers`: fp32 [batch, rows, columns, width].
  TensorList streams(const at::Tensor& patches, const std::vector<int64_t>& layers,
                     const Mode& mode, PassExtras& extras) const {
    return encode(patches, layers, mode, extras).streams;
  }
  /// Clears the caches by image size once they are large. No pass may be waiting for its backward.
  void forget_sizes() const;

  /// Why the encoding cannot serve this size, if it cannot.
  std::optional<std::string> refuses(Extent size) const;

  /// The tokens that enter the first block.
  int64_t tokens(Extent size) const { return layout(0, size).tokens(); }
  /// The pixels between neighbouring tokens of a layer.
  int64_t stride(int64_t layer) const {
    return options_.patch_size * shape(layer).width / options_.width;
  }

  double flops_per_token() const final;

  /// Estimated peak activation memory per sample. A pass keeps `Nothing` in evaluation, and only
  /// its blocks' `Inputs` with activation checkpointing.
  enum class Keeps : uint8_t { Nothing, Inputs, Activations };
  uint64_t activation_bytes(Extent size, at::ScalarType precision, Keeps keeps) const;
  /// What an `AttentionWatcher` adds for one image: a layer's weights, and measures of them.
  uint64_t watched_bytes(Extent size) const;

  const VisionOptions& options() const { return options_; }
  Extent training_size() const { return training_size_; }
  at::ScalarType precision() const { return patch_weight_.dtype(); }

 protected:
  ImageModel(VisionOptions options, Extent training_size, ParameterStore* shared = nullptr);

  /// Declares the last norm and the head. A tower or a backbone has neither.
  void add_classifier(int64_t width, int64_t classes);

  struct Encoded {
    Residual residual;   ///< After the last block.
    TensorList streams;  ///< After each of `layers`.
  };
  virtual Encoded encode(const at::Tensor& patches, const std::vector<int64_t>& layers,
                         const Mode& mode, PassExtras& extras) const = 0;

  /// Of a layer's whole grid, with its window.
  virtual Layout layout(int64_t layer, Extent size) const = 0;

  Extent patch_grid(Extent size) const { return options_.grid(size); }
  /// fp32 [batch, rows * columns, width].
  at::Tensor embed_patches(const at::Tensor& patches) const;
  /// Both last until `forget_sizes`.
  const Tokens& tokens_of(Extent grid, bool with_class_token = false) const;
  const Windows& windows_of(Extent grid, Extent window, bool shifted) const;

  std::vector<Block> blocks_;

 private:
  VisionOptions options_;
  Extent training_size_;
  const Parameter& patch_weight_;
  const Parameter* patch_bias_;
  std::optional<Norm> norm_;
  std::optional<Linear> head_;
  mutable std::map<std::pair<Extent, bool>, Tokens> tokens_;
  mutable std::map<std::array<Extent, 3>, Windows> windows_;
};

std::unique_ptr<ImageModel> make_image_model(const VisionOptions& options, int64_t classes,
                                             Extent training_size, const EncodingChoice& encoding,
                                             const Config& config);

}  // namespace phasor
