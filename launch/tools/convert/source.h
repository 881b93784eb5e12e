#pragma once

#include <optional>
#include <string>

#include "platform/core/files.h"

/// What `phasor import` reads from: `hf:OWNER/NAME`, a model's folder, or one file of weights.
namespace phasor {

/// A file such as config.json, if the source has it. A file of weights has those beside it only
/// when it has one of the hub's names, such as pytorch_model.bin.
std::optional<fs::path> source_file(const std::string& source, const std::string& name);

/// The folder or the file with the weights, which are fetched if need be.
fs::path fetch_weights(const std::string& source);

}  // namespace phasor
