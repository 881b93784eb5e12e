#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/io/listing.h"

/// The train, validation and test splits that the names of source files and folders give.
namespace phasor {

enum class SourceSplit : uint8_t { Train, Val, Test };
inline constexpr std::array kSourceSplits{SourceSplit::Train, SourceSplit::Val, SourceSplit::Test};
using NamedSplit = std::optional<SourceSplit>;

/// In a manifest.
inline std::string stored_name(SourceSplit split) {
  return split == SourceSplit::Train ? "train" : split == SourceSplit::Val ? "val" : "test";
}

/// In a message.
inline std::string_view split_in_words(SourceSplit split) {
  return std::array{"training", "validation", "test"}.at(static_cast<size_t>(split));
}

/// The split that a word in lower case names: train, val, valid, validation or test.
NamedSplit split_called(std::string_view word);
/// The split that the words in a name give, if they give just one.
NamedSplit split_named_in(std::string_view name);

/// For each file, the split of a folder above it, or else that of a word in its name, as in
/// fineweb_val_000000.bin.
std::vector<NamedSplit> splits_named_by(const std::vector<ListedFile>& files);
/// The split of the files that are not `named` for one: training, unless none is named and the only
/// source is a folder with a split's name.
SourceSplit default_split(const std::vector<NamedSplit>& named,
                          const std::vector<fs::path>& sources);

}  // namespace phasor
