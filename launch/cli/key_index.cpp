
#include <fmt/ranges.h>

#include "launch/cli/help.h"
#include "launch/sweep/grid.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// In lower case, with one space before each word and no punctuation.
std::string normalised(const std::string& text) {
  std::string words = " ";
  for (const unsigned char letter : to_lower(text)) {
    const bool is_gap = std::ispunct(letter) != 0 || std::isspace(letter) != 0;
    if (!is_gap || words.back() != ' ') words += is_gap ? ' ' : static_cast<char>(letter);
  }
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

/// A phrase does not match across two fields.
std::string searched_text(const IndexedKey& entry) {
  Words fields{entry.key.name, entry.key.help};
  for (const Words& more : {entry.key.choices, entry.key.synonyms, entry.owners})
    fields.insert(fields.end(), more.begin(), more.end());
  std::string text;
  for (const std::string& field : fields) text += normalised(field) + " \n";
  return text;
}

/// Terms match at the start of a word, so that "ema" skips "schema"; failing that, anywhere.
std::vector<IndexedKey> search_keys(const std::vector<IndexedKey>& all, const Words& terms) {
  std::vector<IndexedKey> found;
  for (const bool anywhere : {false, true}) {
    std::ranges::copy_if(all, std::back_inserter(found), [&](const IndexedKey& entry) {
      const std::string text = searched_text(entry);
      return std::ranges::all_of(terms, [&](const std::string& term) {
        const std::string words = normalised(term);
        return text.find(anywhere ? trim(words) : words) != std::string::npos;
      });
    });
    if (!found.empty()) return found;
  }
  Words vocabulary;
  for (const IndexedKey& entry : all)
    std::ranges::copy(split(searched_text(entry), ' '), std::back_inserter(vocabulary));
  std::erase_if(vocabulary, [](const std::string& word) { return word.size() < 2; });
  const std::string typed = fmt::format("{}", fmt::join(terms, " "));
  fail(R"(no config key matches "{}"; try `phasor help keys {}`, or `phasor help keys` for all)",
       typed, nearest(split(trim(normalised(typed)), ' ').at(0), vocabulary));
}

std::string entry_text(const IndexedKey& entry) {
  const auto& [key, scope, owners] = entry;
  std::string heading = wrapped("", key_heading(key), 0) + wrapped("", key.help, 4);
  if (scope == "encoding" && key.name == "encoding.name") return heading;
  std::string facts = fmt::format("Takes {}. For ", key.expectation());
  facts += owners.empty() ? "all tasks."
                          : fmt::format("the {}{} {}.", scope, owners.size() > 1 ? "s" : "",
                                        fmt::join(owners, ", "));
  if (!key.synonyms.empty())
    facts += fmt::format(" In other trainers: {}.", fmt::join(key.synonyms, ", "));
  return heading + wrapped("", facts, 4);
}

}  // namespace

std::vector<IndexedKey> key_index() {
  std::vector<IndexedKey> all;
  const auto add = [&](const std::vector<Key>& keys, const char* scope, const std::string& owner) {
    for (const Key& key : keys) {
      auto same = std::ranges::find_if(all, [&](const IndexedKey& other) {
        return other.key.name == key.name && keys_as_text({other.key}) == keys_as_text({key});
      });
      if (same == all.end()) same = all.insert(same, {key, scope});
      if (!owner.empty()) same->owners.push_back(owner);
    }
  };
  add(run_keys(), "task", "");
  for (const auto& [name, kind] : task_kinds()) {
    add(task_keys(kind), "task", name);
    add(kind.make(kind.presets().begin()->first)->nested_keys(), "task", name);
  }
  add(keys_of<SweepOptions>(), "command", "sweep");
  for (const auto& [name, kind] : encoding_kinds()) {
    add({Key{.name = "encoding.name", .help = kind.summary, .default_value = Value{name}}},
        "encoding", name);
  }
  for (const auto& [name, kind] : encoding_kinds()) add(kind.keys("encoding."), "encoding", name);
  return all;
}

std::string keys_help(const Words& terms) {
  std::vector<IndexedKey> entries = key_index();
  if (terms.size() == 1 && task_kinds().contains(to_lower(terms[0]))) {
    std::erase_if(entries, [task = to_lower(terms[0])](const IndexedKey& entry) {
      return !entry.owners.empty() && std::ranges::count(entry.owners, task) == 0;
    });
  } else {
    entries = search_keys(entries, terms);
  }
  std::ranges::stable_sort(entries, {}, [](const IndexedKey& entry) {
    return std::pair(entry.key.name.find('.') != std::string::npos, entry.key.name);
  });
  std::string text;
  for (const IndexedKey& entry : entries) text += entry_text(entry);
  return text;
}

}  // namespace phasor
