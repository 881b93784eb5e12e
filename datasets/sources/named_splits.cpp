#include "datasets/sources/named_splits.h"

#include <algorithm>
#include <set>

#include "platform/core/log.h"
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

bool describes_a_download(const Source& source) {
  const std::string name = to_lower(source.file.path.stem().string());
  return source.facts.format == SourceFormat::Text && !source.file.named_directly &&
         (name == "readme" || name == "license" || name == "licence");
}

void assign_named_splits(std::vector<Source>& sources) {
  std::vector<Mark> marks;
  marks.reserve(sources.size());
  for (const Source& source : sources) marks.push_back(mark_of(source.file.name));
  const auto any = [&](Mark mark) { return std::ranges::find(marks, mark) != marks.end(); };
  bool all_marked = any(SourceSplit::Train);
  bool ignored = false;
  for (size_t i = 0; i < sources.size(); ++i) {
    all_marked = all_marked && (marks[i] || describes_a_download(sources[i]));
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].facts.format != SourceFormat::Text || all_marked) continue;
    ignored = ignored || marks[i] == SourceSplit::Train;
    marks[i].reset();
  }
  if (ignored)
    log::warn("some text files are named for splits and others are not, so all are pooled");
  if (!any(SourceSplit::Train) && !any(std::nullopt)) {
    if (!sources.empty()) log::warn("no source is named for training, so all are pooled");
    return;
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    sources[i].split = marks[i].value_or(SourceSplit::Train);
  }
}

}  // namespace phasor
