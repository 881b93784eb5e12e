#include "platform/attention/grid.h"

#include <algorithm>

namespace phasor {

Layout image_layout(Extent grid, bool with_class_token) {
  const Segment image = Segment::image(grid.rows, grid.columns);
  return with_class_token ? Layout{{{Segment::class_token(), image}}} : Layout{{{image}}};
}

std::optional<Extent> image_grid(const Layout& layout) {
  if (layout.samples.size() != 1) return std::nullopt;
  const std::vector<Segment>& segments = layout.samples[0];
  const Segment& last = segments.back();
  if (last.kind != TokenKind::Image ||
      std::ranges::count(segments, TokenKind::Class, &Segment::kind) + 1 != std::ssize(segments)) {
    return std::nullopt;
  }
  return Extent{last.rows, last.columns};
}

std::optional<Extent> attention_grid(const Layout& layout) {
  const std::optional<Extent> grid = image_grid(layout);
  return grid && layout.window ? Extent{layout.window->rows, layout.window->columns} : grid;
}

}  // namespace phasor
