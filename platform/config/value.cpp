#include "platform/config/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace phasor {
namespace {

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
  for (const Value& item : std::get<Value::List>(value.data)) items.push_back(to_toml(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace phasor
