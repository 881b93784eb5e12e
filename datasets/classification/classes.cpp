#include "datasets/classification/classes.h"

#include "platform/core/error.h"

namespace phasor {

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

std::string ClassMap::difference_from(const ClassMap& other) const {
  if (count() != other.count()) return fmt::format("{} classes, not {}", count(), other.count());
  const auto [ours, theirs] = std::ranges::mismatch(names, other.names);
  if (ours == names.end() || theirs == other.names.end()) return {};
  return fmt::format(R"("{}" as class {}, not "{}")", *ours, ours - names.begin(), *theirs);
}

}  // namespace phasor
