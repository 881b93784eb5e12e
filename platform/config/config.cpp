#include "platform/config/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>
#include <set>

#include "platform/config/suggestion.h"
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

bool has_word(const std::string& text, const std::string& word) {
  return std::regex_search(text, std::regex("\\b" + word + "\\b"));
}

bool is_utf8(const std::string& text) { return find_invalid_utf8(text) == std::string::npos; }

}  // namespace

Config::Config(Settings settings, std::string source)
    : settings_(std::move(settings)), source_(std::move(source)) {}

void Config::add_defaults(const Settings& defaults) {
  for (const auto& entry : defaults) {
    if (!entry.first.starts_with(kOffered)) settings_.insert(entry);
    defaults_.insert(entry);
  }
}

void Config::inherit(const std::string& key, const std::string& offered) {
  if (defaults_.contains(offered)) add_defaults({{key, defaults_.at(offered)}});
}

Settings Config::take(const std::function<bool(const std::string&, const Setting&)>& chosen) {
  Settings taken;
  for (const auto& [key, setting] : settings_) {
    const bool is_recorded =
        recorded_.contains(key) && plain_text(recorded_.at(key).value) == plain_text(setting.value);
    if (!is_recorded && chosen(key, setting)) taken.emplace(key, setting);
  }
  for (const auto& [key, setting] : taken) settings_.erase(key);
  return taken;
}

bool Config::is_idle(const Key& key, const Keys& neighbours) const {
  if (!key.has_effect || !is_set(key.name) || key.has_effect()) return false;
  const Setting& own = settings_.at(key.name);
  const std::optional<Value> value = key.accept(own);
  for (const Settings* known : {&defaults_, &recorded_}) {
    if (known->contains(key.name) && key.accept(known->at(key.name)) == value) return false;
  }
  return value != key.default_value &&
         std::ranges::none_of(neighbours.all(), [&](const Key& other) {
           return is_set(other.name) && settings_.at(other.name).level > own.level &&
                  has_word(key.needs, leaf_of(other.name));
         });
}

void Config::apply(const Keys& keys) {
  for (const Key& key : keys.all()) {
    Entry entry{key, key.default_value};
    entry.key.unbind();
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
  for (const Key& key : keys.all()) {
    if (is_idle(key, keys)) refuse(key.name, "has no effect without " + key.needs);
  }
}

Config Config::nested(const std::string& prefix) const {
  Settings all = settings_;
  Config inner(extract(all, prefix), source_);
  inner.prefix_ = prefix_ + prefix;
  all = recorded_;
  inner.recorded_ = extract(all, prefix);
  return inner;
}

void Config::adopt(const Config& nested) {
  for (Entry entry : nested.entries_) {
    entry.key.name.insert(0, nested.prefix_.substr(prefix_.size()));
    entry.key.changes_score = false;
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

void Config::refuse_unknown_keys(
    const std::function<std::string(const std::string&)>& elsewhere) const {
  for (const auto& [name, setting] : settings_) {
    if (find(name) != nullptr) continue;
    if (const std::string owner = elsewhere ? elsewhere(name) : ""; !owner.empty())
      fail("{}: {} is a key of {}", setting.origin, prefix_ + name, owner);
    std::vector<Key> declared;
    declared.reserve(entries_.size());
    for (const Entry& entry : entries_) declared.push_back(entry.key);
    const bool is_option = name.starts_with("encoding.") && find("encoding.name") != nullptr;
    fail("{}: unknown key {}{}{}{}", setting.origin, prefix_ + name,
         is_option ? " for the encoding " + value_text("encoding.name") : "",
         suggest_key(name, declared, prefix_),
         is_option ? "; `phasor encodings list` has each encoding's keys" : "");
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

std::vector<std::string> Config::assignments(const std::function<bool(const Key&)>& chosen) const {
  std::vector<std::string> lines;
  for (const auto& [key, value] : entries_) {
    if (value && chosen(key))
      lines.push_back(fmt::format("{} = {}", key.name, value_text(key.name)));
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
