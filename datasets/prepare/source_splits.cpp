#include "datasets/prepare/source_splits.h"

#include <algorithm>
#include <map>
#include <set>

#include "platform/core/text.h"

namespace phasor {
namespace {

NamedSplit split_in_path(const fs::path& name) {
  for (const fs::path& folder : name.parent_path()) {
    if (const NamedSplit named = split_called(to_lower(folder.string()))) return named;
  }
  return split_named_in(name.filename().string());
}

}  // namespace

NamedSplit split_called(std::string_view word) {
  if (word == "train") return SourceSplit::Train;
  if (word == "val" || word == "valid" || word == "validation") return SourceSplit::Val;
  if (word == "test") return SourceSplit::Test;
  return std::nullopt;
}

NamedSplit split_named_in(std::string_view name) {
  std::string words = to_lower(name);
  std::ranges::replace_if(words, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  std::set<NamedSplit> marks;
  for (const std::string& word : split(words, ' ')) marks.insert(split_called(word));
  marks.erase(std::nullopt);
  return marks.size() == 1 ? *marks.begin() : std::nullopt;
}

std::vector<NamedSplit> splits_named_by(const std::vector<ListedFile>& files) {
  std::vector<NamedSplit> named(files.size());
  // Files that are named directly, as in `train/a.txt test/a.txt`, can be told apart by their
  // folders. One folder that holds them all says nothing: it may be called "test" by chance.
  std::map<size_t, NamedSplit> by_folder;
  std::set<NamedSplit> distinct;
  for (size_t i = 0; i < files.size(); ++i) {
    named[i] = split_in_path(files[i].name);
    if (!files[i].named_directly || named[i]) continue;
    by_folder[i] = split_called(to_lower(files[i].path.parent_path().filename().string()));
    distinct.insert(by_folder[i]);
  }
  if (distinct.size() < 2) return named;
  for (const auto& [i, found] : by_folder) named[i] = found;
  return named;
}

SourceSplit default_split(const std::vector<NamedSplit>& named,
                          const std::vector<fs::path>& sources) {
  if (std::ranges::any_of(named, [](NamedSplit one) { return one.has_value(); }) ||
      sources.size() > 1 || !fs::is_directory(sources.front()))
    return SourceSplit::Train;
  return split_called(to_lower(folder_name(sources.front()))).value_or(SourceSplit::Train);
}

}  // namespace phasor
