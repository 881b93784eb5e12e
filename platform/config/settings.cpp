#include "platform/config/settings.h"

#include <algorithm>
#include <sstream>

#include "platform/config/shipped.h"
#include "platform/config/toml.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxBytes = 1 << 20;
constexpr size_t kMaxFiles = 16;
constexpr int kMaxDepth = 8;
constexpr int64_t kMaxDotsPerLine = 1000;

Value to_value(const toml::node& node, const std::string& where, int depth) {
  if (depth > kMaxDepth) fail("{} is nested more than {} deep", where, kMaxDepth);
  if (const auto* flag = node.as_boolean()) return {flag->get()};
  if (const auto* integer = node.as_integer()) return {integer->get()};
  if (const auto* real = node.as_floating_point()) return {real->get()};
  if (const auto* text = node.as_string()) return {text->get()};
  if (const auto* array = node.as_array()) {
    Value::List items;
    for (const toml::node& item : *array) items.push_back(to_value(item, where, depth + 1));
    return {items};
  }
  fail("{} holds a {}; expected a number, a string, true, false or a list of them", where,
       node.is_table() ? "table" : "date or time");
}

void flatten(const toml::table& table, const std::string& prefix, const fs::path& file, int depth,
             Settings& settings) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    const std::string origin = fmt::format("{}:{}", file.string(), name.source().begin.line);
    const std::string where = fmt::format("{}: {}", origin, key);
    if (depth > kMaxDepth) fail("{} is nested more than {} deep", where, kMaxDepth);
    if (const auto* inner = node.as_table()) {
      flatten(*inner, key + ".", file, depth + 1, settings);
    } else if (node.is_array_of_tables() && key.starts_with("sweep.")) {
      size_t index = 0;
      for (const toml::node& item : *node.as_array()) {
        const std::string element = fmt::format("{}[{}]", key, index++);
        settings[element] = {Value{true},
                             fmt::format("{}:{}", file.string(), item.source().begin.line)};
        flatten(*item.as_table(), element + ".", file, depth + 1, settings);
      }
    } else if (!settings.emplace(key, Setting{to_value(node, where, 0), origin, file.parent_path()})
                    .second) {
      fail("{} is already set at {}", where, settings.at(key).origin);
    }
  }
}

// toml++ bounds the nesting of values, but recurses once for each dot in a key.
void check_dots(std::string_view text, const std::string& origin) {
  for (const std::string& line : split(text, '\n')) {
    if (std::ranges::count(line, '.') > kMaxDotsPerLine) {
      fail("{}: a line has more than {} dots", origin, kMaxDotsPerLine);
    }
  }
}

Settings read_chain(const fs::path& file, std::vector<fs::path> chain);

/// Reads the file `name` in `folder`, or else the shipped config. `place` is where it was named.
Settings read_named(const std::string& name, const fs::path& folder, const std::string& place,
                    const std::vector<fs::path>& chain) {
  const fs::path file = folder / name;
  std::error_code unreadable;
  const fs::file_status status = fs::status(file, unreadable);
  if (!fs::exists(status) || fs::is_directory(status)) {
    if (const auto shipped = shipped_config(name)) {
      Settings settings = read_chain(*shipped, chain);
      move_shipped_paths(settings, folder);
      return settings;
    }
  }
  if (chain.empty() && status.type() == fs::file_type::not_found)
    fail("{}: cannot open: {}{}", file, unreadable.message(), shipped_config_hint(name));
  if (chain.empty()) return read_chain(file, chain);
  if (!fs::is_regular_file(status))
    fail("{}: extends names {}, which is not a file{}", place, file, shipped_config_hint(name));
  if (std::ranges::count(chain, fs::weakly_canonical(file)) > 0) {
    fail("{}: extends leads in a circle back to {}", place, file);
  }
  if (chain.size() >= kMaxFiles) fail("{}: extends chains over {} files", place, kMaxFiles);
  return read_chain(file, chain);
}

Settings read_chain(const fs::path& file, std::vector<fs::path> chain) {
  Settings settings = parse_settings(read_text_file(file, kMaxBytes), file);
  const auto extends = settings.extract("extends");
  if (extends.empty()) return settings;

  const Setting& link = extends.mapped();
  const auto* name = link.value.as<std::string>();
  if (name == nullptr) fail("{}: extends = {}; expected a path", link.origin, to_toml(link.value));
  chain.push_back(fs::weakly_canonical(file));
  Settings inherited = read_named(*name, link.folder, link.origin, chain);
  // Like any list, a list of tables is replaced whole.
  std::erase_if(inherited, [&](const auto& entry) {
    const std::string list = entry.first.substr(0, entry.first.find('['));
    return list != entry.first && (settings.contains(list) || settings.contains(list + "[0]"));
  });
  return overlay(inherited, settings);
}

Value parse_value(const std::string& text, const std::string& key) {
  check_dots(text, "--set " + key);
  try {
    const toml::table table = toml::parse("value = " + text);
    const toml::node& node = table.at("value");
    const bool is_date = node.is_date() || node.is_time() || node.is_date_time();
    if (table.size() == 1 && !is_date) return to_value(node, "--set: " + key, 0);
    return {text};
  } catch (const toml::parse_error&) {
    return {text};
  }
}

}  // namespace

Settings parse_settings(std::string_view text, const fs::path& origin) {
  check_dots(text, origin.string());
  Settings settings;
  try {
    flatten(toml::parse(text), "", origin, 0, settings);
  } catch (const toml::parse_error& error) {
    fail("{}:{}: not valid TOML: {}", origin, error.source().begin.line, error.description());
  }
  return settings;
}

Settings read_settings(const fs::path& file) { return read_named(file.string(), {}, "", {}); }

Settings parse_overrides(const std::vector<std::string>& assignments) {
  Settings settings;
  for (const std::string_view assignment : assignments) {
    const size_t equals = assignment.find('=');
    std::string key(trim(assignment.substr(0, equals)));
    std::erase(key, '"');  // as in sweep.grid."encoding.name"
    if (equals == std::string::npos || key.empty()) {
      fail("--set {}: expected key=value", assignment);
    }
    const std::string text(trim(assignment.substr(equals + 1)));
    Setting setting{parse_value(text, key), "--set", {}, text};
    if (text.starts_with('"') || text.starts_with('\'')) setting.typed.reset();
    settings.insert_or_assign(key, setting);
  }
  return settings;
}

Settings extract(Settings& settings, const std::string& prefix) {
  Settings inner;
  for (auto entry = settings.lower_bound(prefix);
       entry != settings.end() && entry->first.starts_with(prefix); entry = settings.erase(entry)) {
    inner[entry->first.substr(prefix.size())] = entry->second;
  }
  return inner;
}

std::vector<std::pair<std::string, Settings>> extract_tables(Settings& settings,
                                                             const std::string& list) {
  std::vector<std::pair<std::string, Settings>> tables;
  while (const auto table = settings.extract(fmt::format("{}[{}]", list, tables.size()))) {
    tables.emplace_back(table.mapped().origin, extract(settings, table.key() + "."));
  }
  if (settings.contains(list) && settings[list].value == Value{Value::List{}}) settings.erase(list);
  for (const auto& [key, setting] : settings) {
    if (key != list && !key.starts_with(list + ".")) continue;
    fail("{}: expected a list of tables, each headed [[{}]]", setting.origin, list);
  }
  return tables;
}

Settings overlay(Settings base, const Settings& top) {
  // Either gives the length of training, so a later one replaces the other.
  if (top.contains("train.steps")) base.erase("train.epochs");
  if (top.contains("train.epochs")) base.erase("train.steps");
  // Likewise for the warm-up, whose steps and epochs may both be set if one is 0.
  for (const char* length : {"schedule.warmup_steps", "schedule.warmup_epochs"}) {
    if (top.contains(length)) base.erase("schedule.warmup_fraction");
    if (top.contains("schedule.warmup_fraction")) base.erase(length);
  }
  const std::string encoding =
      base.contains("encoding.name") ? plain_text(base.at("encoding.name").value) : "the preset's";
  int level = 0;
  for (auto& [key, setting] : base) {
    level = std::max(level, setting.level + 1);
    if (top.contains("encoding.name") && key.starts_with("encoding.") &&
        setting.written_for.empty())
      setting.written_for = encoding;
  }
  for (const auto& [key, setting] : top)
    base.insert_or_assign(key, setting).first->second.level += level;
  return base;
}

}  // namespace phasor
