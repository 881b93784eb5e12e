#include "platform/config/reference.h"

#include <fmt/format.h>

namespace phasor {

std::string keys_as_text(const std::vector<Key>& keys) {
  std::string text;
  for (const Key& key : keys) {
    const std::string value = key.fallback      ? " = " + to_toml(*key.fallback)
                              : key.is_required ? " (required)"
                                                : "";
    text += fmt::format("  {:<32} {} ({})\n", key.name + value, key.help, key.expectation());
  }
  return text;
}

std::string keys_as_markdown(const std::vector<Key>& keys) {
  std::string text = "| Key | Default | Takes | Meaning |\n| --- | --- | --- | --- |\n";
  for (const Key& key : keys) {
    const std::string value = key.fallback      ? "`" + to_toml(*key.fallback) + "`"
                              : key.is_required ? "required"
                                                : "";
    text += fmt::format("| `{}`{} | {} | {} | {} |\n", key.name, key.changeable ? " †" : "", value,
                        key.expectation(), key.help);
  }
  return text;
}

}  // namespace phasor
