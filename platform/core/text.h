#pragma once

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace phasor {

/// 950, 12.3k, 124M, 9.90B.
std::string format_count(double count);
/// 512 B, 1.5 MiB, 12.0 GiB.
std::string format_bytes(uint64_t bytes);
/// Reads 40GiB, "1.5 TiB" or 80GB, whose unit counts in thousands. None unless it is from 1 KiB to
/// 1 EiB.
std::optional<uint64_t> parse_bytes(std::string_view text);
/// 42s, 3m05s, 2h10m, 3d04h.
std::string format_duration(double seconds);

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
/// The lines of a text, which may end in LF, CRLF or CR.
inline std::vector<std::string> lines_in(std::string_view text) {
  return split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
}

/// The last word of a dotted key.
inline std::string leaf_of(const std::string& key) { return key.substr(key.rfind('.') + 1); }

inline bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}
/// None unless the whole text is a number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, number);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

/// The candidate that the fewest edits turn into `word`; empty without candidates.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// The Levenshtein distance.
size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace phasor
