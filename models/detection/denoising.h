#pragma once

#include "models/detection/box_loss.h"
#include "platform/core/random.h"

namespace phasor {

struct DenoisingOptions {
  int64_t pairs = 100;
  double label_noise = 0.5;
  double box_noise = 1;
};

/// Contrastive denoising queries, in as many groups as make up `options.pairs`, and at least one. A
/// group has a positive copy of each object, with little noise, then a negative one, with more.
Objects noised(const Objects& objects, int64_t classes, const DenoisingOptions& options,
               RandomKey key);

}  // namespace phasor
