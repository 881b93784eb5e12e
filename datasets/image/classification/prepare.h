#pragma once

#include <cstdint>
#include <optional>

#include "datasets/image/readers/inventory.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct PrepareImagesOptions {
  ImageSourceOptions input;
  fs::path out;
  /// The fraction of the training split that goes to validation when the sources have no validation
  /// split. 1 takes all of it, whatever they have. For the default, see `image_val_fraction`.
  std::optional<double> val_fraction;
  /// An image with a longer side is shrunk to this, and stored as JPEG. 0 keeps all as they are.
  int64_t max_side = 0;
  int64_t quality = 90;
  /// How many undecodable files may be left out.
  int64_t max_skipped = 0;
  /// 0 chooses by the size of the sources.
  int64_t shard_bytes = 0;
  /// Per rank; 0 takes the cores that this process may run on.
  int64_t threads = 0;
};

/// Writes a data set for `ImageDataset`, or continues one that was interrupted. The files do not
/// depend on ranks, threads or interruptions. Collective.
void prepare_images(const PrepareImagesOptions& options, const Communicator& world = {});

}  // namespace phasor
