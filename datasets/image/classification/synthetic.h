#pragma once

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct SyntheticImageOptions {
  fs::path out;
  uint64_t seed = 0;
  int64_t images = 20000;  ///< For training; validation gets a tenth as many.
};

/// Writes images of 32 by 32 pixels with a red and a blue square of 4 by 4 on grey noise. The class
/// is where the blue one stands from the red: above, below, left or right. Each square fills one
/// cell of a grid, so with patches of 4 a model without position can only guess. Collective.
void prepare_synthetic_images(const SyntheticImageOptions& options, const Communicator& world = {});

}  // namespace phasor
