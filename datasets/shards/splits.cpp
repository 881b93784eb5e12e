#include "datasets/shards/splits.h"

#include "datasets/shards/manifest.h"

namespace phasor {

Splits filled_splits(const Manifest& manifest) {
  Splits splits;
  for (const char* name : {"train", "val", "test"}) {
    if (manifest.splits.contains(name) && manifest.totals(name)["records"] > 0) splits.insert(name);
  }
  return splits;
}

std::string first_split(const Splits& splits) {
  return splits.contains("train") || splits.empty() ? "train" : *splits.rbegin();
}

}  // namespace phasor
