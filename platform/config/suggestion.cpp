#include "platform/config/suggestion.h"

#include <fmt/format.h>

#include <algorithm>

#include "platform/core/text.h"

namespace phasor {

std::string likely_meant(const std::string& word, const std::vector<std::string>& candidates) {
  const std::string best = nearest(word, candidates);
  const size_t most = std::max<size_t>(2, leaf_of(best).size() / 3);
  return edit_distance(to_lower(word.substr(0, 200)), best) <= most ? best : "";
}

std::string suggest_key(const std::string& name, const std::vector<Key>& declared,
                        const std::string& prefix) {
  const std::string leaf = to_lower(leaf_of(name));
  std::vector<std::string> all;
  std::vector<std::string> same_leaf;
  std::vector<std::string> synonyms;
  for (const Key& key : declared) {
    all.push_back(key.name);
    if (leaf_of(key.name) == leaf) same_leaf.push_back(key.name);
    if (std::ranges::count(key.synonyms, leaf) > 0) synonyms.push_back(key.name);
  }
  // The same name in another section is a better guess than a similar spelling.
  std::ranges::copy(synonyms, std::back_inserter(same_leaf));
  const std::string best = same_leaf.empty() ? likely_meant(name, all) : nearest(name, same_leaf);
  if (best.empty()) return "";
  if (std::ranges::count(synonyms, best) == 0) return "; the nearest is " + prefix + best;
  return fmt::format("; Phasor has {}{} for that ({})", prefix, best,
                     std::ranges::find(declared, best, &Key::name)->help);
}

}  // namespace phasor
