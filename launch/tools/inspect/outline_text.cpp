#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "launch/tools/inspect/inspect.h"
#include "platform/core/terminal.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr size_t kMaxItems = 8;
constexpr size_t kIndent = 2;

bool is_flat(const Json& value) {
  return value.is_primitive() || std::ranges::all_of(value, &Json::is_primitive);
}

std::string one_line(const std::string& key, const Json& value) {
  if (value.is_string()) return escaped(value.get<std::string>());
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  if (value.is_number() && key.ends_with("bytes")) return format_bytes(value.get<uint64_t>());
  if (value.is_primitive()) return dump_json(value);
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    if (value.is_array() && parts.size() == kMaxItems) {
      parts.push_back(fmt::format("and {} more", value.size() - kMaxItems));
      break;
    }
    if (item.value().empty() || item.value() == false) continue;
    const bool is_long =
        value.is_object() && item.value().is_object() && item.value().size() > 2 * kMaxItems;
    const std::string text = is_long ? "(see --json)" : one_line(item.key(), item.value());
    parts.push_back(value.is_array() ? text : fmt::format("{} {}", escaped(item.key()), text));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void append(std::string& out, const Json& object, size_t indent) {
  size_t width = 0;
  for (const auto& item : object.items()) width = std::max(width, item.key().size());
  const std::string margin(indent, ' ');
  const auto on_one_line = [](const Json& value) { return !value.is_object() && is_flat(value); };
  for (const auto& item : object.items()) {
    if (item.value().empty() || !on_one_line(item.value())) continue;
    out += fmt::format("{}{:{}}  {}\n", margin, escaped(item.key()), width,
                       one_line(item.key(), item.value()));
  }
  for (const auto& item : object.items()) {
    if (item.value().empty() || on_one_line(item.value())) continue;
    out += fmt::format("{}{}\n", margin, escaped(item.key()));
    if (item.value().is_object()) {
      append(out, item.value(), indent + kIndent);
      continue;
    }
    for (const Json& element : item.value()) {
      out += fmt::format("{}  - {}\n", margin, one_line(item.key(), element));
    }
  }
}

}  // namespace

std::string outline_text(const Json& object) {
  std::string out;
  append(out, object, kIndent);
  return out;
}

}  // namespace phasor
