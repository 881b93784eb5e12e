#pragma once

#include <functional>

#include "models/convert/vision/weight_names.h"
#include "platform/core/files.h"

/// Converts the weights of a ViT or a Swin between Phasor's shapes and other libraries'.
namespace phasor {

/// Another library's tensors.
struct StoredVision {
  using Reader = std::function<at::Tensor(const std::string& name)>;

  fs::path origin;
  VisionNames names;
  Shapes shapes;
  /// In fp32.
  Reader read;

  bool has(const std::string& name) const { return shapes.contains(name); }
  /// One that is missing, or has another number of dimensions, is a UserError.
  const std::vector<int64_t>& shape(const std::string& name, size_t dimensions) const;
};

/// Reads the parameters that are `wanted`, one at a time. Where the model is axial RoPE,
/// `axial_base` is its base. A tensor of the backbone that is missing, left over or of another
/// shape is a UserError.
StoredVision::Reader import_vision_tensors(const StoredVision& stored, const VisionOptions& options,
                                           const Shapes& wanted, std::optional<double> axial_base);

/// Renames the weights to `names`. The encodings' keep Phasor's names, unless `with_encoding`.
/// LayerScale is folded into the projections where the library has none.
NamedTensors export_vision_tensors(NamedTensors weights, const VisionNames& names,
                                   const VisionOptions& options, bool with_encoding);

/// [2, heads, head_dim / 2]: axial RoPE in the form of mixed frequencies, as the authors' Swin
/// stores it.
at::Tensor axial_as_mixed(double base, int64_t heads, int64_t head_dim);

/// The base, if `frequencies` are of that form.
std::optional<double> axial_base_of(const at::Tensor& frequencies);

}  // namespace phasor
