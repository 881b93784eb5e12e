#include "platform/config/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "platform/core/error.h"
#include "platform/core/json.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

std::string section_of(const std::string& key) {
  const size_t dot = key.rfind('.');
  return dot == std::string::npos ? "" : key.substr(0, dot);
}

/// A key put under the wrong heading is nearer to its namesake than to any misspelling.
std::string suggestion(const std::string& key, const std::vector<std::string>& names) {
  std::vector<std::string> namesakes;
  for (const std::string& name : names) {
    if (leaf_of(name) == leaf_of(key)) namesakes.push_back(name);
  }
  return nearest(key, namesakes.empty() ? names : namesakes);
}

bool is_utf8(const std::string& text) { return find_invalid_utf8(text) == std::string::npos; }

}  // namespace

Config::Config(Settings settings, std::string source)
    : settings_(std::move(settings)), source_(std::move(source)) {}

void Config::add_defaults(const Settings& defaults) {
  settings_.insert(defaults.begin(), defaults.end());
}

void Config::apply(const Keys& keys) {
  for (const Key& key : keys.all()) {
    Entry entry{key, key.fallback};
    entry.key.assign = nullptr;
    if (const auto setting = settings_.find(key.name); setting != settings_.end()) {
      entry.value = key.accept(setting->second);
      if (!entry.value) refuse(key.name, "is not " + key.expectation());
      if (const std::string text = phasor::to_toml(*entry.value); !is_utf8(text)) {
        refuse(key.name, fmt::format("stands for {}, which is not UTF-8 as TOML must be", text));
      }
      key.assign(*entry.value);
    }
    if (find(key.name) == nullptr) entries_.push_back(std::move(entry));
  }
}

Config Config::nested(const std::string& prefix) const {
  Settings all = settings_;
  Config inner(extract(all, prefix), source_);
  inner.prefix_ = prefix_ + prefix;
  return inner;
}

void Config::adopt(const Config& nested) {
  for (Entry entry : nested.entries_) {
    entry.key.name.insert(0, nested.prefix_.substr(prefix_.size()));
    entry.key.changeable = entry.key.changeable && entry.key.type == Key::Type::Path;
    entries_.push_back(std::move(entry));
  }
}

const Config::Entry* Config::find(const std::string& key) const {
  const auto entry = std::ranges::find(entries_, key, [](const Entry& e) { return e.key.name; });
  return entry == entries_.end() ? nullptr : &*entry;
}

std::optional<Value> Config::value(const std::string& key) const {
  const Entry* entry = find(key);
  return entry == nullptr ? std::nullopt : entry->value;
}

bool Config::is_defining(const std::string& key) const {
  const Entry* entry = find(key);
  return entry != nullptr && !entry->key.changeable;
}

bool Config::only_initialises(const std::string& key) const {
  const Entry* entry = find(key);
  return entry != nullptr && entry->key.initialises;
}

void Config::resolve(const std::string& key, Value value) {
  const auto entry = std::ranges::find(entries_, key, [](const Entry& e) { return e.key.name; });
  if (entry == entries_.end()) throw std::logic_error("no key " + key + " was declared");
  entry->value = std::move(value);
}

void Config::refuse_unknown_keys() const {
  for (const auto& [name, setting] : settings_) {
    if (find(name) != nullptr) continue;
    std::vector<std::string> names;
    names.reserve(entries_.size());
    for (const Entry& entry : entries_) names.push_back(entry.key.name);
    const bool is_option = name.starts_with("encoding.") && find("encoding.name") != nullptr;
    fail("{}: unknown key {}{}; the nearest is {}{}", setting.origin, prefix_ + name,
         is_option ? " for the encoding " + value_text("encoding.name") : "",
         prefix_ + suggestion(name, names),
         is_option ? ", and `phasor encodings list` has each encoding's keys" : "");
  }
}

void Config::refuse_missing_keys() const {
  for (const auto& [key, value] : entries_) {
    if (key.is_required && !value) {
      fail("{}: {} is required: {}", source_, key.name, key.expectation());
    }
  }
}

std::string Config::value_text(const std::string& key) const {
  const Entry* entry = find(key);
  return entry != nullptr && entry->value ? phasor::to_toml(*entry->value) : "(not set)";
}

void Config::refuse(const std::string& key, std::string_view problem) const {
  if (const auto setting = settings_.find(key); setting != settings_.end()) {
    const std::string value = phasor::to_toml(setting->second.value);
    fail("{}: {} = {:.300} {}", setting->second.origin, prefix_ + key, value, problem);
  }
  const Entry* entry = find(key);
  if (entry == nullptr || !entry->value) fail("{}: {} {}", source_, prefix_ + key, problem);
  fail("{}: {} = {} (the default) {}", source_, prefix_ + key, value_text(key), problem);
}

std::string Config::to_toml() const {
  std::vector<std::string> sections{""};
  std::map<std::string, std::string> lines;
  for (const auto& [key, value] : entries_) {
    if (!value) continue;
    const std::string section = section_of(key.name);
    if (std::ranges::count(sections, section) == 0) sections.push_back(section);
    lines[section] += fmt::format("{} = {}\n", leaf_of(key.name), phasor::to_toml(*value));
  }
  std::string text;
  for (const std::string& section : sections) {
    text += (section.empty() ? "" : fmt::format("\n[{}]\n", section)) + lines[section];
  }
  return text;
}

std::vector<std::string> Config::assignments_without_paths() const {
  std::vector<std::string> lines;
  for (const auto& [key, value] : entries_) {
    const bool is_path = key.type == Key::Type::Path;
    if (value)
      lines.push_back(fmt::format("{} = {}", key.name, is_path ? "a path" : value_text(key.name)));
  }
  return lines;
}

std::vector<std::string> Config::changes(const Config& before,
                                         const std::function<bool(const Key&)>& chosen) const {
  std::vector<std::string> lines;
  for (const auto& [key, value] : entries_) {
    // A key that only one side declares follows from another change, such as the encoding's name.
    const Entry* old = before.find(key.name);
    if (!chosen(key) || old == nullptr || old->value == value) continue;
    lines.push_back(
        fmt::format("{}: {} -> {}", key.name, before.value_text(key.name), value_text(key.name)));
  }
  return lines;
}

}  // namespace phasor
