#pragma once

#include <vector>

#include "datasets/sources/source.h"

namespace phasor {

/// Follows the splits that a download's names give: a folder called train, val, valid, validation
/// or test, or else one of those words in a file's name, as in fineweb_val_000000.bin. Everything
/// else is for training.
///
/// A text file may be called validation.txt by chance, so the names of text files count only if
/// all files have such a name. "test" counts only beside "train", and "val" only beside some file
/// to train on.
void assign_named_splits(std::vector<Source>& sources);

}  // namespace phasor
