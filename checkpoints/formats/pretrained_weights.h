#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "checkpoints/formats/safetensors.h"
#include "checkpoints/formats/torch_file.h"

/// Reads and writes the weight files of Hugging Face and PyTorch models.
namespace phasor {

inline constexpr const char* kHfWeightsFile = "model.safetensors";
/// What a model folder's weights may start from, the preferred first.
inline const std::vector<std::string> kPretrainedWeightFiles{kHfWeightsFile,
                                                             "model.safetensors.index.json",
                                                             "pytorch_model.bin",
                                                             "pytorch_model.bin.index.json",
                                                             "open_clip_model.safetensors",
                                                             "open_clip_pytorch_model.bin"};

/// The weight files of a Hugging Face model folder: a single one, or the shards that an index
/// names, whether they are there or not.
std::vector<std::string> pretrained_weight_files(const fs::path& folder);

/// The tensors of a Hugging Face model folder, or of one file, read on demand. A file is of
/// torch.save unless its name ends in .safetensors.
class PretrainedWeights {
 public:
  /// What PyTorch's wrappers add to names, such as "module." and "_orig_mod.", is dropped, and then
  /// any of `optional_prefixes`, such as "transformer.".
  PretrainedWeights(const fs::path& path, const std::vector<std::string>& optional_prefixes);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return places_.contains(name); }
  Shapes shapes() const;
  at::Tensor read(const std::string& name);
  /// One that is not floating-point or not finite is a UserError.
  at::Tensor read_weight(const std::string& name, at::ScalarType as = at::kFloat);
  /// Without reading it, refuses one that is missing, not floating-point or of another shape.
  void require_weight(const std::string& name, const std::vector<int64_t>& shape) const;
  at::ScalarType type(const std::string& name) const { return place_of(name).type; }
  /// See `TorchFile::note`.
  std::string note(std::string_view path) const;

 private:
  struct Place {
    size_t file = 0;
    std::string stored_name;
    std::vector<int64_t> shape;
    at::ScalarType type = at::kFloat;
  };

  const Place& place_of(const std::string& name) const;

  fs::path path_;
  std::vector<std::variant<SafetensorsReader, TorchFile>> files_;
  std::map<std::string, Place> places_;
};

/// Writes model.safetensors, or else shards of at most `shard_bytes` with their index. See
/// `write_safetensors` for `source`.
void write_hf_weights(const fs::path& folder, const NamedTensors& tensors, uint64_t shard_bytes,
                      const TensorSource& source);

}  // namespace phasor
