#pragma once

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct SyntheticDenseOptions {
  fs::path out;
  std::string kind;
  uint64_t seed = 0;
  int64_t images = 4000;  ///< For training; validation gets a twentieth as many.
};

/// Writes images of 64 by 64 pixels with up to three discs, squares and triangles on grey noise.
/// Each shape has its own range of colours. Masks have the background as a class. Collective.
void prepare_synthetic_dense(const SyntheticDenseOptions& options, const Communicator& world = {});

}  // namespace phasor
