// The Hungarian method, by shortest augmenting paths with prices on the columns (Jonker and
// Volgenant 1987). It takes at most rows * rows * columns steps.
#include "platform/core/assignment.h"

#include <limits>

namespace phasor {
namespace {

/// Matches every row, so it needs rows <= columns.
class Assignment {
 public:
  Assignment(std::span<const float> costs, int64_t rows, int64_t columns)
      : column_of(rows, -1), row_of(columns, -1), costs_(costs), prices_(columns) {
    for (int64_t row = 0; row < rows; ++row) add(row);
  }

  std::vector<int64_t> column_of;
  std::vector<int64_t> row_of;

 private:
  double cost(int64_t row, size_t column) const {
    return costs_[(row * prices_.size()) + column] + prices_[column];
  }

  /// Dijkstra's search from the new row to a free column, through the pairs made so far.
  void add(int64_t start) {
    const size_t columns = prices_.size();
    std::vector<double> distance(columns, std::numeric_limits<double>::infinity());
    std::vector<int64_t> reached_from(columns);
    std::vector<char> settled(columns);
    size_t nearest = 0;
    double so_far = 0;
    for (int64_t row = start; row >= 0;) {
      nearest = columns;
      for (size_t column = 0; column < columns; ++column) {
        if (settled[column] != 0) continue;
        if (const double through = so_far + cost(row, column); through < distance[column]) {
          distance[column] = through;
          reached_from[column] = row;
        }
        if (nearest == columns || distance[column] < distance[nearest]) nearest = column;
      }
      settled[nearest] = 1;
      row = row_of[nearest];
      if (row >= 0) so_far = distance[nearest] - cost(row, nearest);
    }
    for (size_t column = 0; column < columns; ++column) {
      if (settled[column] != 0) prices_[column] += distance[nearest] - distance[column];
    }
    for (auto column = static_cast<int64_t>(nearest); column >= 0;) {
      row_of[column] = reached_from[column];
      std::swap(column_of[row_of[column]], column);
    }
  }

  std::span<const float> costs_;
  std::vector<double> prices_;
};

}  // namespace

std::vector<int64_t> cheapest_assignment(std::span<const float> costs, int64_t rows,
                                         int64_t columns) {
  if (rows <= columns) return Assignment(costs, rows, columns).column_of;
  std::vector<float> transposed(costs.size());
  for (int64_t i = 0; i < rows * columns; ++i)
    transposed[(i % columns * rows) + (i / columns)] = costs[i];
  // NOLINTNEXTLINE(readability-suspicious-call-argument): transposed
  return Assignment(transposed, columns, rows).row_of;
}

}  // namespace phasor
