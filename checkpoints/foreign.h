#pragma once

#include <map>
#include <string>
#include <vector>

#include "checkpoints/safetensors.h"

/// Weights under another library's names. Models supply the maps.
namespace phasor {

inline constexpr const char* kForeignWeightsFile = "model.safetensors";
inline constexpr const char* kForeignIndexFile = "model.safetensors.index.json";

/// The weight files of a Hugging Face model folder: model.safetensors, or the shards that its
/// index names, whether they are there or not.
std::vector<std::string> foreign_weight_files(const fs::path& folder);

/// The tensors of a Hugging Face model folder, read on demand.
class ForeignTensors {
 public:
  /// `optional_prefix`, such as "transformer.", is dropped from the names that have it.
  ForeignTensors(const fs::path& folder, std::string_view optional_prefix);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return places_.contains(name); }
  at::Tensor read(const std::string& name);

  /// The mapped weights under our names, in our orientation and in fp32. One that is missing,
  /// has another shape or is not finite is a UserError.
  NamedTensors import(const std::vector<ForeignWeight>& map);

 private:
  struct Place {
    size_t file = 0;
    std::string stored_name;
  };

  fs::path folder_;
  std::vector<SafetensorsReader> files_;
  std::map<std::string, Place> places_;
};

/// Views of our weights under their names, each after `prefix`. The map must cover `ours`
/// exactly; otherwise that is a UserError that starts with `origin`.
NamedTensors export_weights(const NamedTensors& ours, const std::vector<ForeignWeight>& map,
                            const std::string& prefix, const fs::path& origin);

}  // namespace phasor
