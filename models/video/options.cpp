#include "models/video/options.h"

namespace phasor {

void VideoOptions::declare(Keys& keys) {
  language.declare(keys);
  keys.add("model.tower_layer", tower_layer,
           "The block of the tower, from 1, that is read; -1 is the last")
      .between(-1024, 1024);
  keys.add("model.pooling", pooling,
           "The side of the squares of patches that are averaged to one token")
      .between(1, 1024);
  keys.add(
          "train.frozen", frozen,
          "The parts that are not trained; by default none if the tower starts from random weights")
      .one_of({"tower", "connector", "language", "encoding"});
}

void VideoOptions::check(const Config& config) const {
  language.check(config);
  if (tower_blocks() < 1 || tower_blocks() > tower.model.layers)
    config.refuse("model.tower_layer",
                  fmt::format("is none of the tower's {} blocks", tower.model.layers));
}

}  // namespace phasor
