#pragma once

#include <map>
#include <string>

#include "datasets/image/readers/inventory.h"
#include "datasets/image/readers/label_table.h"

namespace phasor {

/// Class descriptions, by WordNet id.
using Synsets = std::map<std::string, std::string>;

/// What the side files of ILSVRC, Kaggle or Tiny-ImageNet say. Without any, both parts are empty.
struct ImageNetFacts {
  Synsets synsets;
  /// The WordNet ids of the validation images.
  LabelTable validation;
};

ImageNetFacts read_imagenet_facts(const Inventory& inventory);

}  // namespace phasor
