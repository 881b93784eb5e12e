#include "datasets/image/classes.h"

#include <numeric>

#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// The index of each of `words` in `known`; -1 if it is missing or occurs more than once.
std::vector<int64_t> places_among(const std::vector<std::string>& words,
                                  const std::vector<std::string>& known) {
  std::map<std::string_view, int64_t> index;
  for (const std::string& word : known) {
    const auto [entry, is_new] = index.emplace(word, &word - known.data());
    if (!is_new) entry->second = -1;
  }
  std::vector<int64_t> places;
  places.reserve(words.size());
  for (const std::string& word : words) places.push_back(index.contains(word) ? index[word] : -1);
  return places;
}

/// The number that the source gives each class. Folders named by numbers may be sorted as text, so
/// their names are parsed.
std::vector<std::string> class_numbers(const ClassMap& classes) {
  const bool are_named = !classes.names.empty() && std::ranges::all_of(classes.names, is_digits);
  std::vector<std::string> numbers = ClassMap::numbered(classes.count()).labels;
  for (size_t i = 0; are_named && i < numbers.size(); ++i)
    numbers[i] = std::to_string(parse_number<int64_t>(classes.names[i]).value_or(-1));
  return numbers;
}

}  // namespace

ClassMap ClassMap::numbered(int64_t count, std::vector<std::string> labels) {
  while (std::ssize(labels) < count) labels.push_back(std::to_string(labels.size()));
  return {{}, std::move(labels)};
}

ClassMap ClassMap::parse(const std::string& text, const fs::path& origin) {
  const Json json = parse_json(text, origin.string());
  ClassMap map;
  try {
    json.at("names").get_to(map.names);
    json.at("labels").get_to(map.labels);
  } catch (const Json::exception& error) {
    fail("{}: damaged: {}", origin, error.what());
  }
  if (map.labels.empty() || (!map.names.empty() && map.names.size() != map.labels.size())) {
    fail("{}: damaged: it has {} names and {} labels", origin, map.names.size(), map.labels.size());
  }
  return map;
}

std::string ClassMap::text() const {
  return dump_json({{"names", names}, {"labels", labels}}, 1) + "\n";
}

void ClassMap::require_classifier(const fs::path& model) const {
  if (!is_none()) return;
  fail(
      "{}: this model has no classifier; train one with a config that extends its config.toml and "
      "names it as model.init",
      model);
}

bool ClassMap::has_only_numbers() const { return std::ranges::all_of(labels, is_digits); }

std::vector<int64_t> ClassMap::places_in(const ClassMap& model) const {
  if (has_only_numbers()) return places_among(class_numbers(*this), class_numbers(model));
  std::vector<int64_t> best(count(), -1);
  for (const auto* ours : {&names, &labels}) {
    for (const auto* theirs : {&model.names, &model.labels}) {
      const std::vector<int64_t> places = places_among(*ours, *theirs);
      if (!places.empty() && std::ranges::count(places, -1) < std::ranges::count(best, -1))
        best = places;
    }
  }
  if (std::ranges::count(best, -1) > 0 && difference_from(model).empty())
    std::iota(best.begin(), best.end(), 0);
  return best;
}

std::string ClassMap::difference_from(const ClassMap& other) const {
  if (count() != other.count()) return fmt::format("{} classes, not {}", count(), other.count());
  const auto [ours, theirs] = std::ranges::mismatch(names, other.names);
  if (ours == names.end() || theirs == other.names.end()) return {};
  return fmt::format(R"("{}" as class {}, not "{}")", *ours, ours - names.begin(), *theirs);
}

}  // namespace phasor
