#include "platform/config/shipped.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "platform/core/installation.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

fs::path among_shipped(const fs::path& path) {
  return path.lexically_normal().lexically_relative(shipped_configs_folder());
}

/// Where `text` in a config of `folder` leads, from the top of the source tree, if it leaves the
/// configs. They lie two folders down.
std::optional<std::string> from_top(const fs::path& folder, const std::string& text) {
  constexpr std::string_view kToTop = "../../";
  if (!text.starts_with("../")) return std::nullopt;
  const std::string path = among_shipped(folder / text).string();
  return path.starts_with(kToTop) ? std::optional(path.substr(kToTop.size())) : std::nullopt;
}

void move_shipped_path(Value& value, const fs::path& from, const fs::path& to) {
  if (const auto* items = value.as<Value::List>()) {
    Value::List moved = *items;
    for (Value& item : moved) move_shipped_path(item, from, to);
    value = {moved};
  }
  const auto* text = value.as<std::string>();
  if (text == nullptr) return;
  if (const auto path = from_top(from, *text)) value = {fs::absolute(to / *path).string()};
}

std::string for_any_folder(const std::string& key, const std::string& text, const fs::path& from) {
  if (key == "extends") return among_shipped(from / text).replace_extension().string();
  if (text.ends_with(".toml")) return (from / text).lexically_normal().string();
  return from_top(from, text).value_or(text);
}

}  // namespace

std::vector<std::string> shipped_config_names() {
  const fs::path folder = shipped_configs_folder();
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.path().extension() == ".toml")
      names.push_back(entry.path().lexically_relative(folder).replace_extension().string());
  }
  std::ranges::sort(names);
  return names;
}

std::optional<fs::path> shipped_config(const std::string& name) {
  if (!std::ranges::binary_search(shipped_config_names(), name)) return std::nullopt;
  return shipped_configs_folder() / (name + ".toml");
}

void move_shipped_paths(Settings& settings, const fs::path& folder) {
  for (auto& [key, setting] : settings) move_shipped_path(setting.value, setting.folder, folder);
}

std::string shipped_config_text(const fs::path& file) {
  const std::regex assignment(R"re((\w+) = "([^"\\\n]*)")re");
  std::string rest = read_text_file(file, 1 << 20);
  std::string text;
  for (std::smatch found; std::regex_search(rest, found, assignment); rest = found.suffix()) {
    text += fmt::format("{}{} = {}", found.prefix().str(), found.str(1),
                        to_toml({for_any_folder(found[1], found[2], file.parent_path())}));
  }
  return text + rest;
}

std::string shipped_config_hint(const std::string& name) {
  const fs::path path(name);
  const std::string bare =
      path.extension() == ".toml" ? fs::path(path).replace_extension().string() : name;
  const std::vector<std::string> names = shipped_config_names();
  for (const std::string& shipped : names) {
    if (bare == shipped || bare.ends_with("configs/" + shipped))
      return fmt::format("; the shipped config goes by the name {}", shipped);
  }
  if (bare != name || path.is_absolute() || names.empty()) return "";
  return fmt::format("; the nearest name that `phasor configs` lists is {}", nearest(name, names));
}

}  // namespace phasor
