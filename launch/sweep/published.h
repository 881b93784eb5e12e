#pragma once

#include "launch/sweep/grid.h"

namespace phasor {

/// Gives the figures of one `[[sweep.published]]` to the points that it is `for`. `known` holds
/// every value of every coordinate.
void add_published(Settings table, const std::string& origin, const std::vector<Coordinates>& known,
                   std::vector<Point>& points);

}  // namespace phasor
