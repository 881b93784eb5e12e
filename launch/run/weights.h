#pragma once

#include "platform/core/files.h"
#include "platform/parameters/store.h"

namespace phasor {

enum class Fit : uint8_t {
  Exact,        ///< The same names and shapes.
  NewEncoding,  ///< The encoding's parameters may be missing, extra or of another length.
};

/// Refuses stored tensors that do not fit the model, and warns of those that stay behind.
void check_fit(const ParameterStore& store, const Shapes& stored, Fit fit, const fs::path& origin);

}  // namespace phasor
