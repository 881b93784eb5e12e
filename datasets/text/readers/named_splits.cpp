#include "datasets/text/readers/named_splits.h"

#include <algorithm>
#include <map>
#include <set>

#include "platform/core/text.h"

namespace phasor {
namespace {

using Mark = std::optional<SourceSplit>;

Mark mark_of(const fs::path& name) {
  for (const fs::path& folder : name.parent_path()) {
    if (const Mark mark = split_called(to_lower(folder.string()))) return mark;
  }
  return split_named_in(name.filename().string());
}

/// Files that are named directly, as in `train/a.txt test/a.txt`, can be told apart by their
/// folders. One folder that holds them all says nothing: it may be anyone's place to try things.
void mark_by_own_folders(const std::vector<Source>& sources, std::vector<Mark>& marks) {
  std::map<size_t, Mark> found;
  std::set<Mark> kinds;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i].file.named_directly || marks[i]) continue;
    found[i] = split_called(to_lower(sources[i].file.path.parent_path().filename().string()));
    kinds.insert(found[i]);
  }
  if (kinds.size() < 2) return;
  for (const auto& [i, mark] : found) marks[i] = mark;
}

bool text_names_count(const std::vector<Source>& sources, const std::vector<Mark>& marks) {
  bool all_marked = true;
  int64_t lead = 0;  // Of the bytes in marked files over those in others.
  for (size_t i = 0; i < sources.size(); ++i) {
    if (describes_a_download(sources[i]) && !marks[i]) continue;
    all_marked = all_marked && marks[i];
    for (const int64_t bytes : sources[i].facts.unit_bytes) lead += marks[i] ? bytes : -bytes;
  }
  return all_marked || (lead > 0 && std::ranges::count(marks, Mark(SourceSplit::Train)) > 0);
}

}  // namespace

Mark split_called(std::string_view word) {
  if (word == "train") return SourceSplit::Train;
  if (word == "val" || word == "valid" || word == "validation") return SourceSplit::Val;
  if (word == "test") return SourceSplit::Test;
  return std::nullopt;
}

Mark split_named_in(std::string_view name) {
  std::string words = to_lower(name);
  std::ranges::replace_if(words, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  std::set<Mark> marks;
  for (const std::string& word : split(words, ' ')) marks.insert(split_called(word));
  marks.erase(std::nullopt);
  return marks.size() == 1 ? *marks.begin() : std::nullopt;
}

SourceSplit split_of_folder(const std::vector<fs::path>& sources) {
  if (sources.size() > 1 || !fs::is_directory(sources.front())) return SourceSplit::Train;
  const fs::path folder = (fs::absolute(sources.front()) / "").lexically_normal().parent_path();
  return split_called(to_lower(folder.filename().string())).value_or(SourceSplit::Train);
}

bool describes_a_download(const Source& source) {
  const std::string name = to_lower(source.file.path.stem().string());
  return source.facts.format == SourceFormat::Text && !source.file.named_directly &&
         (name == "readme" || name == "license" || name == "licence");
}

void assign_named_splits(std::vector<Source>& sources, SourceSplit unnamed) {
  std::vector<Mark> marks;
  marks.reserve(sources.size());
  for (const Source& source : sources) marks.push_back(mark_of(source.file.name));
  mark_by_own_folders(sources, marks);
  if (!text_names_count(sources, marks)) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].facts.format == SourceFormat::Text) marks[i].reset();
    }
  }
  if (std::ranges::any_of(marks, [](Mark mark) { return mark.has_value(); }))
    unnamed = SourceSplit::Train;
  for (size_t i = 0; i < sources.size(); ++i) sources[i].split = marks[i].value_or(unnamed);
}

}  // namespace phasor
