#include "datasets/image/readers/label_table.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "datasets/image/readers/file_kinds.h"
#include "datasets/io/file_names.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

using Cells = std::vector<std::string>;

// Of several, the earliest counts.
constexpr std::array<std::string_view, 11> kImageHeadings{
    "filename", "file",    "path", "filepath", "imagepath", "imagename",
    "image",    "imageid", "img",  "name",     "id"};
constexpr std::string_view kKaggleHeading = "predictionstring";
constexpr std::array<std::string_view, 8> kClassHeadings{
    "class", "label", "classname", "labels", "category", "wnid", "target", kKaggleHeading};

/// The one that the most of the first lines have.
char delimiter_of(std::string_view text) {
  const Cells lines = split(text.substr(0, 8192), '\n');
  return std::ranges::max({'\t', ';', ','}, {}, [&](char delimiter) {
    return std::ranges::count_if(
        lines, [&](const std::string& line) { return line.find(delimiter) != std::string::npos; });
  });
}

/// Reads CSV as RFC 4180 has it, with any line ends.
struct CsvRows {
  std::string_view rest;
  const fs::path* origin;
  char delimiter;
  int64_t line = 0;

  /// Trimmed, and without the empty cells at its end.
  Cells next() {
    ++line;
    Cells cells(1);
    while (!rest.empty()) {
      const char c = take();
      if (c == '\r' && rest.starts_with('\n')) continue;
      if (c == '\n' || c == '\r') break;
      if (c == delimiter) {
        cells.emplace_back();
      } else if (c == '"' && trim(cells.back()).empty()) {
        cells.back() = quoted();
      } else {
        cells.back() += c;
      }
    }
    for (std::string& cell : cells) cell = composed_name(trim(cell));
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return cells;
  }

  char take() {
    const char c = rest.front();
    rest.remove_prefix(1);
    return c;
  }

  std::string quoted() {
    std::string cell;
    while (!rest.empty()) {
      const char c = take();
      if (c == '"' && !rest.starts_with('"')) {
        line += std::ranges::count(cell, '\n');
        return cell;
      }
      cell += c == '"' ? take() : c;
    }
    fail("{}: line {}: expected a closing quote, found the end of the file", *origin, line);
  }
};

std::string plain_heading(std::string_view cell) {
  std::string heading = to_lower(cell);
  std::erase_if(heading, [](char c) { return c < 'a' || c > 'z'; });
  return heading;
}

std::optional<size_t> column_headed(const Cells& cells,
                                    std::span<const std::string_view> headings) {
  for (const std::string_view heading : headings) {
    const auto found = std::ranges::find(cells, heading, plain_heading);
    if (found != cells.end()) return found - cells.begin();
  }
  return std::nullopt;
}

struct TableColumns {
  size_t image = 0;
  size_t name_of_class = 1;
  size_t count = 2;
  /// Kaggle puts boxes after the class.
  bool first_word_only = false;
};

std::optional<TableColumns> columns_in_header(const Cells& cells) {
  const std::optional<size_t> image = column_headed(cells, kImageHeadings);
  const std::optional<size_t> label = column_headed(cells, kClassHeadings);
  if (!image || !label) return std::nullopt;
  return TableColumns{*image, *label, cells.size(), plain_heading(cells[*label]) == kKaggleHeading};
}

/// Moves past a header among the first rows, with any title above it.
TableColumns take_header(CsvRows& rows) {
  constexpr int kMostTitleRows = 10;
  CsvRows ahead = rows;
  for (int i = 0; i < kMostTitleRows; ++i) {
    const Cells cells = ahead.next();
    if (!cells.empty() && kind_of_file(cells.front()) == FileKind::Image) break;
    if (const std::optional<TableColumns> columns = columns_in_header(cells)) {
      rows = ahead;
      return *columns;
    }
  }
  return {};
}

}  // namespace

void LabelTable::add(std::string_view image, std::string name_of_class, int64_t line) {
  std::string key = to_lower(image);
  std::ranges::replace(key, '\\', '/');
  while (key.starts_with("./") || key.starts_with('/')) key.erase(0, 1);
  const Row& row = rows.try_emplace(std::move(key), Row{name_of_class, line}).first->second;
  if (row.name_of_class != name_of_class) {
    fail(R"({}: line {}: expected one class for {}, found "{}" here and "{}" on line {})", origin,
         line, image, name_of_class, row.name_of_class, row.line);
  }
}

LabelTable::Row* LabelTable::find(const fs::path& image) {
  if (rows.empty()) return nullptr;
  const std::string path = to_lower(composed_name(fs::absolute(image).lexically_normal().native()));
  for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1)) {
    const std::string_view end = std::string_view(path).substr(at + 1);
    for (const std::string_view key : {end, without_extension(end)}) {
      if (const auto found = rows.find(std::string(key)); found != rows.end())
        return &found->second;
    }
  }
  return nullptr;
}

LabelTable parse_label_table(std::string_view text, const fs::path& origin) {
  CsvRows rows{text, &origin, delimiter_of(text)};
  const TableColumns columns = take_header(rows);
  LabelTable table{origin};
  while (!rows.rest.empty()) {
    Cells cells = rows.next();
    if (cells.empty() || columns_in_header(cells)) continue;
    if (cells.size() > columns.count) {
      fail(
          "{}: line {}: expected {} columns, found {}; quote a cell that holds {:?}, or name the "
          "columns in a header, as \"name\" and \"class\"",
          origin, rows.line, columns.count, cells.size(), rows.delimiter);
    }
    cells.resize(columns.count);
    std::string& name = cells[columns.name_of_class];
    if (cells[columns.image].empty() || name.empty()) {
      fail("{}: line {}: expected an image's name and its class, found no {}", origin, rows.line,
           name.empty() ? "class" : "name");
    }
    if (columns.first_word_only) name.resize(std::min(name.size(), name.find(' ')));
    table.add(cells[columns.image], std::move(name), rows.line);
  }
  if (table.rows.empty()) fail("{}: expected rows of a name and a class, found none", origin);
  return table;
}

}  // namespace phasor
