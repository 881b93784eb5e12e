#pragma once

#include <map>
#include <string>

#include "datasets/image_sources/inventory.h"
#include "datasets/image_sources/label_table.h"

namespace phasor {

/// The words of classes, by WordNet id.
using Synsets = std::map<std::string, std::string>;

/// What the ILSVRC devkit or Kaggle's side files say. Without them, both parts are empty.
struct ImageNetFacts {
  Synsets synsets;
  /// The WordNet ids of the validation images.
  LabelTable validation;
};

ImageNetFacts read_imagenet_facts(const Inventory& inventory);

}  // namespace phasor
