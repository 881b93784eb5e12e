#pragma once

#include <set>
#include <string>

namespace phasor {

struct Manifest;

using Splits = std::set<std::string>;

/// Those of "train", "val" and "test" that hold records.
Splits filled_splits(const Manifest& manifest);

/// The split to show of a data set: the first of those three that holds records.
std::string first_split(const Splits& splits);

}  // namespace phasor
