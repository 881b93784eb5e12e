#pragma once

#include <optional>

#include "models/vision/options.h"
#include "platform/core/named_tensors.h"

/// What other libraries call the tensors of a ViT or a Swin.
namespace phasor {

/// `RopeVit` is the code of Heo et al., which keeps the names of DeiT-III's and Swin's own.
enum class VisionLibrary : uint8_t { Transformers, Timm, RopeVit };

/// The models of images and text whose image half, the tower, can be imported.
enum class TowerFamily : uint8_t { Clip, Siglip, Eva };

/// A name that a library does not have is empty. Those of modules lack ".weight" and ".bias".
struct VisionNames {
  VisionLibrary library = VisionLibrary::Timm;
  VisionFamily family = VisionFamily::Vit;
  std::optional<TowerFamily> tower;
  /// What stands before all of a tower's names in its file.
  std::string prefix;
  std::string patches, patch_norm, class_token, positions, embedding_norm, norm, head;
  /// The mixed frequencies of all layers, in one tensor.
  std::string frequencies;
  /// Patterns for a stage's number {0}, and a block's number {1} within it.
  std::string block_pattern, merge_pattern;
  /// Whether a patch merge is numbered by the stage after it, or by the one before.
  bool merge_leads = false;
  // Within a block.
  std::vector<std::string> qkv;
  std::string attention_norm, output, attention_gain, mlp_norm, up, down, mlp_gain;
  std::string bias_table, block_frequencies;
  std::string attention_inner_norm, gate, mlp_inner_norm;
  /// Whole names, where they do not follow from `qkv`.
  std::vector<std::string> qkv_weights, qkv_biases;
  /// Its axial RoPE rotates the first half of a head by the row, and Phasor's by the column.
  bool rows_first = false;

  /// Ends with a dot.
  std::string block(int64_t stage, int64_t index) const;
};

/// Of timm or the RoPE-ViT code. timm's rotary ViTs are a class with other names than its plain
/// ones.
VisionNames vision_names(VisionLibrary library, VisionFamily family, bool rotary);

/// Detects the library from tensor names, from which transformers' "vit." or "swin." is dropped.
std::optional<VisionNames> recognise_vision_names(const Shapes& stored);

/// The names and form under which another library stores one of Phasor's parameters.
struct VisionPlace {
  enum class Form : uint8_t {
    Plain,        ///< As in Phasor, but in equal runs of rows if there are several names.
    Kernel,       ///< [width, 3, patch, patch]
    ClassToken,   ///< [1, 1, width]
    Positions,    ///< [1, patches, width], maybe after a row for the class token
    Offsets,      ///< [offsets, heads]
    Frequencies,  ///< One layer of [2, layers, heads, pairs], maybe with the last two joined
  };
  std::vector<std::string> names;
  Form form = Form::Plain;
  int64_t layer = 0;
};

/// By Phasor's name, for every parameter that a model with these blocks per stage could have.
std::map<std::string, VisionPlace> vision_places(const VisionNames& names,
                                                 const std::vector<int64_t>& stages);

/// Whether a stored tensor follows from the model's sizes, as a mask or an index does.
bool is_vision_buffer(const std::string& name);
/// Whether it belongs to a pooler or to pretraining, and so not to the backbone.
bool is_beside_vision_backbone(const std::string& name);

}  // namespace phasor
