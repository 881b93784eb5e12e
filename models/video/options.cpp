#include "models/video/options.h"

namespace phasor {

void VideoOptions::declare(Keys& keys) {
  language.declare(keys);
  keys.add("model.tower_layer", tower_layer,
           "Vision tower block whose output is used, counted from 1; -1 is the last")
      .between(-1024, 1024);
  keys.add("model.pooling", pooling,
           "Average-pool each frame's patches in squares of this side, one token per square")
      .between(1, 1024);
  keys.add("train.frozen", frozen,
           "Parts to freeze; by default none if the tower starts from random weights")
      .one_of({"tower", "connector", "language", "encoding"});
}

void VideoOptions::check(const Config& config) const {
  language.check(config);
  if (tower_blocks() < 1 || tower_blocks() > tower.model.layers)
    config.refuse("model.tower_layer",
                  fmt::format("is none of the tower's {} blocks", tower.model.layers));
}

}  // namespace phasor
