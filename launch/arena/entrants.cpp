#include "launch/arena/entrants.h"

#include <ranges>

#include "encodings/check/overview.h"
#include "encodings/plugins/load.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr size_t kMostEntrants = 100;

bool names_plugin(const std::string& word) {
  const fs::path path = word.substr(0, word.find('='));
  return is_python_plugin(path) || path.extension() == ".so";
}

Entrant read_entrant(const std::string& word) {
  std::vector<std::string> parts = split(trim(word), ':');
  if (parts.empty() || parts[0].empty()) fail("expected an encoding's name, found \"{}\"", word);
  if (names_plugin(parts[0]))
    fail("{}: to give it options or make it a rival, write its name, and add --plugin {}", word,
         parts[0]);
  Entrant entrant{.label = to_lower(trim(parts[0]))};
  entrant.encoding = entrant.variant = entrant.label;
  std::vector<std::string> assignments{"encoding.name=" + entrant.encoding};
  for (const std::string& option : parts | std::views::drop(1)) {
    if (option.find('=') == std::string::npos)
      fail("{}: expected OPTION=VALUE after each colon, as in rope:base=500", word);
    if (trim(option.substr(0, option.find('='))) == "name")
      fail("{}: name is no option; write the name before the colon", word);
    entrant.label += ":" + option;
    assignments.push_back("encoding." + option);
  }
  entrant.settings = parse_overrides(assignments);
  std::string identity;
  for (const auto& [key, setting] : entrant.settings) {
    if (key != "encoding.name") identity += fmt::format("{}={}\n", key, plain_text(setting.value));
  }
  Value::List plugins;
  for (const std::string& name : split(entrant.encoding, '+')) {
    const auto kind = encoding_kinds().find(name);
    if (kind == encoding_kinds().end()) {
      const auto known = std::views::keys(encoding_kinds());
      fail("{}: no encoding is called so, and a plug-in ends in .py or .so; the nearest is {}",
           name, nearest(name, {known.begin(), known.end()}));
    }
    if (kind->second.plugin.empty()) continue;
    plugins.push_back({kind->second.plugin.string()});
    identity += kind->second.checksum;
  }
  if (!plugins.empty()) entrant.settings["plugins"] = {{plugins}};
  for (auto& [key, setting] : entrant.settings) setting.origin = entrant.label;
  if (!identity.empty()) entrant.variant += "-" + checksum_of(identity).substr(0, 8);
  return entrant;
}

void enter(std::vector<Entrant>& entrants, Entrant entrant) {
  if (std::ranges::count(entrants, entrant.variant, &Entrant::variant) > 0) return;
  if (entrants.size() == kMostEntrants) fail("an arena takes at most {} encodings", kMostEntrants);
  entrants.push_back(std::move(entrant));
}

bool is_built_in_for(const std::string& name, const std::string& task) {
  return std::ranges::count(battery_for(task, "cpu", false).all_rivals, name) > 0;
}

/// Divides a list at the commas that are outside an option's brackets.
std::vector<std::string> listed_rivals(const std::string& list) {
  std::vector<std::string> words(1);
  int depth = 0;
  for (const char letter : list) {
    depth += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
    if (letter == ',' && depth == 0) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return words;
}

bool is_made_for(const Entrant& entrant, const std::string& task) {
  const auto kind = encoding_kinds().find(entrant.encoding);
  if (kind != encoding_kinds().end() && kind->second.plugin.empty())
    return is_built_in_for(entrant.encoding, task);
  const std::vector<std::string> served = overview_of(entrant.encoding).modalities;
  return served.empty() || std::ranges::count(served, task == "image" ? "images" : task) > 0;
}

}  // namespace

std::vector<Entrant> read_entrants(const std::vector<std::string>& words,
                                   const std::vector<std::string>& libraries) {
  const auto load = [](const std::string& file) {
    return load_plugin(fs::absolute(file).lexically_normal());
  };
  std::ranges::for_each(libraries, load);
  std::ranges::for_each(words | std::views::filter(names_plugin), load);
  std::vector<Entrant> entrants;
  for (const std::string& word : words) {
    if (!names_plugin(word)) {
      enter(entrants, read_entrant(word));
      continue;
    }
    const std::string checksum = load(word);
    for (const auto& [name, kind] : encoding_kinds()) {
      if (kind.checksum == checksum) enter(entrants, read_entrant(name));
    }
  }
  return entrants;
}

std::string task_of(const std::vector<Entrant>& newcomers) {
  for (const std::string& task : kArenaTasks) {
    if (std::ranges::all_of(newcomers, [&](const Entrant& one) { return is_made_for(one, task); }))
      return task;
  }
  fail("these encodings are made for different tasks; choose one with --task");
}

void add_rivals(std::vector<Entrant>& entrants, const std::vector<std::string>& against,
                const Battery& battery) {
  const auto add = [&](const std::string& word) {
    Entrant rival = read_entrant(word);
    for (const std::string& name : split(rival.encoding, '+')) {
      const fs::path& plugin = encoding_kinds().at(name).plugin;
      if (!plugin.empty() &&
          std::ranges::any_of(kArenaTasks, std::bind_front(is_built_in_for, name)))
        fail("{} replaces {}, which is one of its rivals; register it under another name", plugin,
             name);
    }
    rival.is_rival = true;
    enter(entrants, rival);
  };
  if (against.empty()) std::ranges::for_each(battery.default_rivals, add);
  for (const std::string& list : against) {
    for (const std::string& word : listed_rivals(list)) {
      if (trim(word) == "all") {
        std::ranges::for_each(battery.all_rivals, add);
      } else {
        add(word);
      }
    }
  }
  if (entrants.size() < 2) fail("an arena needs two encodings; name another with --against");
}

}  // namespace phasor
