#pragma once

#include "models/convert/vision/infer_settings.h"

/// Exports a ViT or a Swin to timm or the RoPE-ViT code: its config and its weights.
namespace phasor {

/// An encoding, in the terms of those libraries.
struct KnownEncoding {
  enum class Rotary : uint8_t { None, Axial, Mixed };
  Rotary rotary = Rotary::None;
  double base = 0;
  bool learned = false;
  bool rpb = false;
};

struct VisionTarget {
  VisionLibrary library = VisionLibrary::Timm;
  VisionOptions options;
  Extent size;
  int64_t classes = 0;
  /// Empty if it has a part or an option that neither library has.
  std::optional<KnownEncoding> encoding;

  /// Names an option that the library cannot represent, if there is one.
  std::optional<std::string> lacks() const;
  /// Whether the library has a model of this family, pooling and encoding.
  bool computes_encoding() const;
  /// Other ways in which the library's model would differ, in words.
  std::vector<std::string> differences() const;
  /// `architecture`, and the `model_args` that build it.
  Json config() const;
  /// Converts the weights. Parameters that only the library's model has get neutral values.
  NamedTensors tensors(const NamedTensors& weights) const;
};

}  // namespace phasor
