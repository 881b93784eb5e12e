#include "launch/cli/heat_map.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace phasor {
namespace {

constexpr int64_t kMaxCells = 48;
constexpr std::string_view kShades = " .:-=+*#%@";

/// `level` runs from 0 to 1.
std::string cell(double level, bool colour) {
  if (colour) {
    const auto channel = [&](double low, double high) {
      return std::lround(std::lerp(low, high, level));
    };
    return fmt::format("\033[48;2;{};{};{}m  \033[0m", channel(20, 255), channel(20, 220),
                       channel(110, 60));
  }
  const char shade = kShades.at(std::lround(level * (kShades.size() - 1)));
  return {shade, shade};
}

}  // namespace

std::string heat_map(const std::vector<std::vector<float>>& values, bool colour) {
  const at::Tensor matrix = at::empty({std::ssize(values), std::ssize(values.at(0))});
  for (int64_t row = 0; row < matrix.size(0); ++row) matrix[row] = at::tensor(values[row]);
  const int64_t rows = std::min(matrix.size(0), kMaxCells);
  const int64_t columns = std::min(matrix.size(1), kMaxCells);
  const at::Tensor cells = at::adaptive_avg_pool2d(matrix.unsqueeze(0), {rows, columns})[0];
  const auto low = cells.min().item<double>();
  const auto high = cells.max().item<double>();
  // Rounding alone draws no pattern.
  const at::Tensor levels = (cells - low) / std::max(high - low, 1e-3);
  std::string text;
  for (const at::Tensor& row : levels.unbind()) {
    for (const at::Tensor& level : row.unbind()) text += cell(level.item<double>(), colour);
    text += '\n';
  }
  text += fmt::format("{:.3f} [", low);
  for (int step = 0; step < 10; ++step) text += cell(step / 9.0, colour);
  return text + fmt::format("] {:.3f}\n", high);
}

}  // namespace phasor
