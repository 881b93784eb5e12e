#pragma once

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct MovingShapesOptions {
  fs::path out;
  uint64_t seed = 0;
  int64_t videos = 4000;  ///< For training; validation gets a tenth as many.
  int64_t frames = 4;
  int64_t side = 32;
  bool needle = false;
};

/// Writes a data set for `ConversationDataset`. In each video a shape crosses one half of the
/// frame, and turns from red to blue or from blue to red. It has three records, of the kinds
/// "direction", "order" and "place". Videos come in pairs that are each other's reverse, so without
/// the order of the frames the first two kinds can only be guessed.
///
/// With `needle`, each frame instead shows some shape in some colour and corner, and just one of
/// them is a cross. The records, of the kinds "colour" and "corner", ask about it. Collective.
void prepare_moving_shapes(const MovingShapesOptions& options, const Communicator& world = {});

}  // namespace phasor
