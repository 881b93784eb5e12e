#pragma once

#include "models/detection/box_loss.h"
#include "platform/core/random.h"

namespace phasor {

struct DenoisingOptions {
  int64_t pairs = 100;
  double label_noise = 0.5;
  double box_noise = 1;
};

/// The queries of contrastive denoising, in as many groups as make up `options.pairs`, and at least
/// one. A group has a slightly disturbed copy of each object, which is to be put right, and then a
/// more disturbed one of each, which is to be rejected.
Objects noised(const Objects& objects, int64_t classes, const DenoisingOptions& options,
               RandomKey key);

}  // namespace phasor
