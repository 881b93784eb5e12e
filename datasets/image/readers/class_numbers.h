#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/image/readers/imagenet.h"

namespace phasor {

/// Until all classes are known, a label below `kNoLabel` stands for a name.
class ClassNames {
 public:
  int32_t label_for(const std::string& name);
  static bool is_name(int32_t label) { return label < kNoLabel; }
  /// The name's place in `all`.
  static size_t index_of(int32_t label) { return kNoLabel - 1 - label; }
  const std::vector<std::string>& all() const { return names_; }

 private:
  std::map<std::string, int32_t> labels_;
  std::vector<std::string> names_;
};

/// Makes the one class map, and turns every label into a position in it. Names are sorted, and
/// numbers are kept, as are names that are all numbers. The training split says which classes there
/// are; without one, `synsets` does if it has them all.
ClassMap number_classes(Inventory& inventory, const ClassNames& names, const Synsets& synsets);

}  // namespace phasor
