#include "datasets/image/readers/class_numbers.h"

#include <algorithm>
#include <set>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

template <class Visit>
void for_each_label(Listing& listing, const Visit& visit) {
  for (const Unit& unit : listing.container.units) {
    for (int32_t& label : listing.container.labels_of(unit)) visit(unit, label);
  }
}

bool has_training(const Listing& listing) {
  const std::vector<Unit>& units = listing.container.units;
  return std::ranges::find(units, SourceSplit::Train, &Unit::split) != units.end();
}

[[noreturn]] void refuse_class(const fs::path& image, const std::string& name,
                               const std::vector<std::string>& known) {
  fail(
      R"({}: expected one of the {} classes of the training split, found "{}"; the nearest is "{}")",
      image, known.size(), name, nearest(name, known));
}

/// What the names spell, if all are class numbers. A table may have 7.0 for 7.
std::optional<std::vector<int32_t>> as_numbers(const std::vector<std::string>& names) {
  std::vector<int32_t> numbers;
  for (std::string_view name : names) {
    if (name.ends_with(".0")) name.remove_suffix(2);
    const std::optional<int32_t> number = parse_class_number(name);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

/// Makes the class called N class N, whether a folder, a table or a file's metadata calls it that.
void take_names_as_numbers(Inventory& inventory, const ClassNames& names) {
  const auto of_names = as_numbers(names.all());
  for (Listing& listing : inventory) {
    if (listing.labelled_by_names) listing.words.clear();
    const auto of_words = listing.words.empty() ? std::nullopt : as_numbers(listing.words);
    for_each_label(listing, [&](const Unit& /*unit*/, int32_t& label) {
      if (ClassNames::is_name(label)) {
        if (of_names) label = of_names->at(ClassNames::index_of(label));
      } else if (of_words && label < std::ssize(*of_words)) {
        label = of_words->at(label);
      }
    });
    if (of_words) listing.words = ClassMap::numbered(std::ranges::max(*of_words) + 1).labels;
  }
}

/// Refuses sources of which some name their classes and others number them.
bool classes_are_named(Inventory& inventory) {
  fs::path named;
  fs::path numbered;
  for (Listing& listing : inventory) {
    for_each_label(listing, [&](const Unit& unit, int32_t label) {
      fs::path& example = ClassNames::is_name(label) ? named : numbered;
      if (example.empty()) example = listing.container.path_of(unit);
    });
  }
  if (!named.empty() && !numbered.empty()) {
    fail(
        "{} has a class name, but {} only a class number, and nothing says which belong together; "
        "take all splits from one download",
        named, numbered);
  }
  return !named.empty();
}

ClassMap sort_names(Inventory& inventory, const ClassNames& names, const Synsets& synsets) {
  const bool trains = std::ranges::any_of(inventory, has_training);
  std::set<std::string> sorted;
  for (Listing& listing : inventory) {
    for_each_label(listing, [&](const Unit& unit, int32_t label) {
      if (!trains || unit.split == SourceSplit::Train) {
        sorted.insert(names.all()[ClassNames::index_of(label)]);
      }
    });
  }
  const auto is_synset = [&](const std::string& name) { return synsets.contains(name); };
  if (!trains && std::ranges::all_of(sorted, is_synset)) {
    for (const auto& [wnid, words] : synsets) sorted.insert(wnid);
  }
  ClassMap classes{{sorted.begin(), sorted.end()}};
  std::map<std::string, std::string> spellings;
  for (const std::string& name : sorted) {
    classes.labels.push_back(is_synset(name) ? synsets.at(name) : name);
    const auto [other, is_new] = spellings.try_emplace(to_lower(name), name);
    if (!is_new) log::warn(R"("{}" and "{}" are two classes)", other->second, name);
  }
  for (Listing& listing : inventory) {
    for_each_label(listing, [&](const Unit& unit, int32_t& label) {
      const std::string& name = names.all()[ClassNames::index_of(label)];
      if (!sorted.contains(name))
        refuse_class(listing.container.path_of(unit), name, classes.names);
      label = static_cast<int32_t>(std::ranges::lower_bound(classes.names, name) -
                                   classes.names.begin());
    });
  }
  return classes;
}

/// Renumbers a listing to follow `words`. Only with `may_add` does it bring new classes.
void follow_names(Listing& listing, std::vector<std::string>& words, bool may_add) {
  if (words.empty()) words = listing.words;
  if (listing.words.empty() || listing.words == words) return;
  std::multimap<std::string, int32_t> numbers;
  for (const std::string& word : words) numbers.emplace(word, numbers.size());
  for (const std::string& word : listing.words) {
    if (!may_add || numbers.contains(word)) continue;
    numbers.emplace(word, words.size());
    words.push_back(word);
  }
  for_each_label(listing, [&](const Unit& unit, int32_t& label) {
    const std::string& word = listing.words.at(label);
    if (!numbers.contains(word)) refuse_class(listing.container.path_of(unit), word, words);
    if (numbers.count(word) > 1) {
      fail("{}: numbers its classes unlike the other files, where \"{}\" names more than one",
           listing.container.path, word);
    }
    label = numbers.find(word)->second;
  });
}

ClassMap keep_numbers(Inventory& inventory) {
  const bool trains = std::ranges::any_of(inventory, has_training);
  std::vector<std::string> words;
  for (const bool training : {true, false}) {
    for (Listing& listing : inventory) {
      if (listing.container.units.empty() || has_training(listing) != training) continue;
      follow_names(listing, words, training || !trains);
    }
  }
  std::set<int32_t> seen;
  for (Listing& listing : inventory) {
    for_each_label(listing, [&](const Unit& unit, int32_t label) {
      if (!trains || unit.split == SourceSplit::Train) seen.insert(label);
    });
  }
  const int64_t count = std::max<int64_t>(std::ssize(words), *seen.rbegin() + 1);
  for (Listing& listing : inventory) {
    for_each_label(listing, [&](const Unit& unit, int32_t label) {
      if (label < count) return;
      fail("{}: expected one of the training split's classes, 0 to {}, found {}",
           listing.container.path_of(unit), count - 1, label);
    });
  }
  if (trains && std::ssize(seen) < count) {
    log::warn("{} of the {} classes have no image to train on", count - std::ssize(seen), count);
  }
  return ClassMap::numbered(count, std::move(words));
}

}  // namespace

int32_t ClassNames::label_for(const std::string& name) {
  const auto [found, is_new] = labels_.try_emplace(name, kNoLabel - 1 - std::ssize(names_));
  if (is_new) names_.push_back(name);
  if (std::ssize(names_) > ClassMap::kMostClasses) {
    fail("expected at most {} classes, found more, such as \"{}\"", ClassMap::kMostClasses, name);
  }
  return found->second;
}

ClassMap number_classes(Inventory& inventory, const ClassNames& names, const Synsets& synsets) {
  take_names_as_numbers(inventory, names);
  return classes_are_named(inventory) ? sort_names(inventory, names, synsets)
                                      : keep_numbers(inventory);
}

}  // namespace phasor
