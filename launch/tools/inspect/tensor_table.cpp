#include <fmt/ranges.h>

#include <cstring>

#include "launch/tools/inspect/inspect.h"
#include "platform/core/terminal.h"
#include "platform/core/text.h"

namespace phasor {

std::string tensor_table(const Json& tensors, bool in_full) {
  using Row = std::array<std::string, 4>;  // name, dtype, shape, elements
  std::map<Row, std::vector<std::string>> alike;
  for (const Json& tensor : tensors) {
    const std::string group = tensor.value("group", "model");
    if (!in_full && group != "model") continue;
    const std::string name =
        escaped((group == "model" ? "" : group + "/") + tensor["name"].get<std::string>());
    std::vector<std::string> parts = split(name, '.');
    if (!in_full) std::ranges::replace_if(parts, is_digits, "*");
    const Row row{fmt::format("{}", fmt::join(parts, ".")), tensor["dtype"].get<std::string>(),
                  fmt::format("{}", tensor["shape"].get<std::vector<int64_t>>()),
                  tensor["values"].dump()};
    alike[row].push_back(name);
  }
  std::vector<Row> rows;
  for (const auto& [row, names] : alike) {
    rows.push_back(row);
    rows.back()[0] = names.size() == 1 ? names[0] : fmt::format("{} (x{})", row[0], names.size());
  }
  std::ranges::stable_sort(
      rows, [](const Row& a, const Row& b) { return strverscmp(a[0].c_str(), b[0].c_str()) < 0; });
  const size_t listed = rows.size();
  rows.insert(rows.begin(), Row{"name", "dtype", "shape", "elements"});
  const auto width = [&](size_t column) {
    size_t most = 0;
    for (const Row& row : rows) most = std::max(most, row.at(column).size());
    return std::min<size_t>(most, 100);
  };
  const std::array widths{width(0), width(2), width(3)};
  std::string text;
  for (const auto& [name, dtype, shape, elements] : rows) {
    text += fmt::format("    {:{}}  {:5}  {:{}}  {:>{}}\n", name, widths[0], dtype, shape,
                        widths[1], elements, widths[2]);
  }
  if (listed == tensors.size()) return text;
  return text + fmt::format("    --all-tensors lists all {}, one per row\n", tensors.size());
}

}  // namespace phasor
