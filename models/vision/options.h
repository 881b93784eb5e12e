#pragma once

#include "models/layers/block.h"
#include "models/sizes.h"
#include "platform/core/extent.h"

namespace phasor {

enum class VisionFamily : uint8_t { Vit, Swin };

/// A ViT or a Swin. Swin's `heads` and `width` are those of its first stage, and double in each
/// next one.
struct VisionOptions : ModelSizes {
  VisionFamily family = VisionFamily::Vit;
  int64_t patch_size = 0;
  double mlp_ratio = 4;
  std::string activation = "gelu";
  double norm_epsilon = 0;
  double layer_scale = 0;
  double drop_path = 0;
  /// It has no last norm and no classifier, and its stochastic depth rises from block to block.
  bool is_backbone = false;
  // ViT's
  int64_t layers = 0;
  bool class_token = true;
  int64_t mlp_width = 0;
  bool patch_bias = true;
  std::string partial_patches = "fill";
  bool embedding_norm = false;
  bool inner_norms = false;
  bool norms_after = false;
  /// The side of the windows in all layers but `global_layers`; 0 for none.
  int64_t local_window = 0;
  std::vector<int64_t> global_layers;
  // Swin's
  std::vector<int64_t> depths;
  int64_t window = 7;
  bool windows_grow = true;

  /// Declares the keys of `family`.
  void declare(Keys& keys);
  void check(const Config& config) const;

  /// Blocks by stage. A ViT has one stage.
  std::vector<int64_t> stages() const {
    return family == VisionFamily::Swin ? depths : std::vector{layers};
  }
  BlockOptions block(int64_t layer = 0) const;
  bool has_class_token() const { return class_token && local_window == 0; }
  bool is_windowed(int64_t layer) const;
  /// The patches that the model takes from an image of this size.
  Extent grid(Extent size) const;
};

const Presets& vision_presets();
VisionFamily family_of(const std::string& preset);

}  // namespace phasor
