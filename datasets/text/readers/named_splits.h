#pragma once

#include <vector>

#include "datasets/text/readers/source.h"

namespace phasor {

/// The split that a word in lower case names.
std::optional<SourceSplit> split_called(std::string_view word);

/// The split that the words in a name give, if they give just one.
std::optional<SourceSplit> split_named_in(std::string_view name);

/// A lone folder with a split's name is that split, and anything else is for training.
SourceSplit split_of_folder(const std::vector<fs::path>& sources);

/// Follows the splits that a download's names give: a folder called train, val, valid, validation
/// or test, or else one of those words in a file's name, as in fineweb_val_000000.bin. Everything
/// else is for training.
///
/// A text file may be called validation.txt by chance, so the names of text files count only if
/// all but a README have such a name, or if those that do hold most of the text, some of it for
/// training. Where no name counts, all files belong to the split `unnamed`.
void assign_named_splits(std::vector<Source>& sources, SourceSplit unnamed);

/// Whether this is a README or a licence that was found in a folder.
bool describes_a_download(const Source& source);

}  // namespace phasor
