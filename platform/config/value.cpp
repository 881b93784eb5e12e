#include "platform/config/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace phasor {
namespace {

// The reader limits the number of dots in a line.
constexpr size_t kItemsPerLine = 100;

std::string quoted(const std::string& text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    const auto code = static_cast<unsigned char>(c);
    out += code < 0x20 || code == 0x7F ? fmt::format("\\u{:04X}", code) : std::string(1, c);
  }
  return out + '"';
}

}  // namespace

std::string to_toml(const Value& value) {
  if (const auto* flag = value.as<bool>()) return *flag ? "true" : "false";
  if (const auto* integer = value.as<int64_t>()) return std::to_string(*integer);
  if (const auto* text = value.as<std::string>()) return quoted(*text);
  if (const auto* real = value.as<double>()) {
    const std::string digits = fmt::format("{}", *real);
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  std::vector<std::string> items;
  for (const Value& item : std::get<Value::List>(value.data)) {
    const bool breaks = !items.empty() && items.size() % kItemsPerLine == 0;
    items.push_back((breaks ? "\n" : "") + to_toml(item));
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string plain_text(const Value& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* real = value.as<double>()) return fmt::format("{}", *real);
  const auto* list = value.as<Value::List>();
  if (list == nullptr) return to_toml(value);
  std::vector<std::string> items;
  for (const Value& item : *list) items.push_back(plain_text(item));
  return fmt::format("[{}]", fmt::join(items, ","));
}

}  // namespace phasor
