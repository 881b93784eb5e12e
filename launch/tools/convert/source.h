#pragma once

#include <optional>
#include <string>

#include "checkpoints/formats/pretrained_weights.h"
#include "platform/core/files.h"

/// What `phasor import` reads from: `hf:OWNER/NAME`, a model's folder, or one file of weights.
namespace phasor {

/// A file such as config.json, if the source has it. A file of weights has those beside it only
/// when it has one of the hub's names, such as pytorch_model.bin.
std::optional<fs::path> source_file(const std::string& source, const std::string& name);

/// The folder or the file with the weights, which are fetched if need be.
fs::path fetch_weights(const std::string& source);

/// A language model's tensors, renamed and joined into Phasor's one at a time.
class MappedWeights {
 public:
  struct Names {
    std::string prefix;  ///< That a file may put before all names.
    std::string blocks;  ///< What the names in blocks start with.
    std::string output;
    const char* why_tied;  ///< Null if the output is not the embedding.
    bool (*is_buffer)(const std::string&);
  };

  /// `map` starts with the embedding. Refuses a tensor that is missing or of another shape.
  MappedWeights(const fs::path& path, std::vector<WeightMapping> map, const Names& names);

  /// On the meta device.
  NamedTensors outlines() const;
  at::Tensor read(const std::string& name);

 private:
  at::Tensor outline(const std::vector<WeightMapping>& parts) const;

  PretrainedWeights stored_;
  std::map<std::string, std::vector<WeightMapping>> parts_;  // by Phasor's name
};

}  // namespace phasor
