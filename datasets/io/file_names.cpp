#include "datasets/io/file_names.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "datasets/io/nfc.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

fs::path path_below(fs::path folder, const std::string& name) {
  // Only `.` is dropped. After a link, `..` does not undo the name before it.
  for (const fs::path& part : fs::path(name)) {
    if (part != "." && !part.empty()) folder /= part;
  }
  return folder;
}

}  // namespace

bool is_on_disk(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::string composed_name(std::string_view name) {
  return find_invalid_utf8(name) == std::string_view::npos ? to_nfc(name) : std::string(name);
}

fs::path file_named(const fs::path& folder, const std::string& name) {
  fs::path as_written = path_below(folder, name);
  const bool is_plain =
      std::ranges::none_of(name, [](uint8_t c) { return c == '\\' || c >= 0x80; });
  if (is_plain || is_on_disk(as_written) || find_invalid_utf8(name) != std::string_view::npos)
    return as_written;
  std::string slashed = name;
  std::ranges::replace(slashed, '\\', '/');
  for (const std::string& spelling : {slashed, to_nfc(slashed), to_nfd(slashed)}) {
    if (fs::path path = path_below(folder, spelling); is_on_disk(path)) return path;
  }
  return as_written;
}

std::string letter_case_remark(const fs::path& missing) {
  const auto cases_of = [](const std::string& text) {
    std::string upper = text;
    std::ranges::transform(upper, upper.begin(), [](uint8_t c) { return std::toupper(c); });
    return std::array{text, to_lower(text), upper};
  };
  for (const std::string& stem : cases_of(missing.stem())) {
    for (const std::string& ending : cases_of(missing.extension())) {
      const std::string other = stem + ending;
      if (other != missing.filename() && is_on_disk(missing.parent_path() / other))
        return "; its letter case differs from that of " + other;
    }
  }
  return "";
}

std::string extension_of(const fs::path& path) {
  const std::string last = to_lower(path.extension().string());
  const bool is_compression = last == ".gz" || last == ".gzip" || last == ".zst" || last == ".zstd";
  return is_compression ? extension_of(path.stem()) : last;
}

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

}  // namespace phasor
