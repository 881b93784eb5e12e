#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

/// Names of files, classes and records are untrusted, so their control characters are escaped.
namespace phasor {

/// With control characters written as in JSON, such as \n and \u001b, and bytes that are not UTF-8
/// as \xE9.
std::string escaped(std::string_view name);

/// The same, but line feeds stay.
std::string escaped_lines(std::string_view text);

/// Prints to stdout, escaped. JSON keeps its meaning.
template <class... Args>
void print_result(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs(escaped_lines(fmt::format(format, std::forward<Args>(args)...)).c_str(), stdout);
}

}  // namespace phasor
