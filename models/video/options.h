#pragma once

#include "encodings/core/choice.h"
#include "models/language/options.h"
#include "models/vision/options.h"
#include "platform/core/extent.h"

namespace phasor {

/// The vision tower: a ViT, with the settings of an image run.
struct TowerOptions {
  VisionOptions model;
  EncodingChoice encoding;
  Extent image_size;
  /// What they were read from.
  Config config{{}, ""};
};

struct VideoOptions {
  LanguageOptions language;
  TowerOptions tower;
  int64_t tower_layer = -2;
  int64_t pooling = 2;
  std::vector<std::string> frozen{"tower"};

  /// Declares all keys but the tower's.
  void declare(Keys& keys);
  void check(const Config& config) const;

  /// The blocks of the tower that are computed.
  int64_t tower_blocks() const {
    return tower_layer < 0 ? tower.model.layers + 1 + tower_layer : tower_layer;
  }
  bool freezes(const std::string& part) const { return std::ranges::count(frozen, part) > 0; }
};

}  // namespace phasor
