#include "platform/core/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

namespace phasor {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (c == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string format_count(double count) {
  if (count < 999.5) return fmt::format("{:.0f}", count);
  for (const char unit : {'k', 'M', 'B'}) {
    count /= 1000;
    const int decimals = count < 9.995 ? 2 : count < 99.95 ? 1 : 0;
    if (count < 999.5) return fmt::format("{:.{}f}{}", count, decimals, unit);
  }
  return fmt::format("{:.2f}T", count / 1000);
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes);
  for (const char unit : {'K', 'M', 'G'}) {
    size /= 1024;
    if (size < 1024) return fmt::format("{:.1f} {}iB", size, unit);
  }
  return fmt::format("{:.1f} TiB", size / 1024);
}

std::optional<uint64_t> parse_bytes(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  const size_t unit = lower.find_first_of("kmgt");
  if (unit == std::string::npos) return std::nullopt;
  const std::string rest = lower.substr(unit + 1);
  const auto power = static_cast<double>(std::string_view("kmgt").find(lower[unit]) + 1);
  const double bytes = parse_number<double>(trim(lower.substr(0, unit))).value_or(0) *
                       std::pow(rest == "b" ? 1000 : 1024, power);
  const bool is_size =
      (rest.empty() || rest == "b" || rest == "ib") && bytes >= 0x1p10 && bytes <= 0x1p60;
  return is_size ? std::optional(static_cast<uint64_t>(bytes)) : std::nullopt;
}

std::string format_duration(double seconds) {
  if (!std::isfinite(seconds)) return "?";
  const int64_t s = std::llround(std::clamp(seconds, 0.0, 1e12));
  if (s < 60) return fmt::format("{}s", s);
  if (s < 3600) return fmt::format("{}m{:02}s", s / 60, s % 60);
  if (s < 86400) return fmt::format("{}h{:02}m", s / 3600, s % 3600 / 60);
  return fmt::format("{}d{:02}h", s / 86400, s % 86400 / 3600);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string lower = to_lower(word.substr(0, 200));
  const auto best = std::ranges::min_element(
      candidates, {}, [&](const std::string& name) { return edit_distance(lower, name); });
  return best == candidates.end() ? "" : *best;
}

}  // namespace phasor
