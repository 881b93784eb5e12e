#pragma once

#include "launch/run/former_defaults.h"

namespace phasor {

/// What the runs that a sweep has started bind its other points to.
struct Neighbours {
  FormerDefaults former_defaults;
  /// By the run that `model.init` or `sweep.evaluate` names: the checkpoint that it stood for.
  std::map<fs::path, fs::path> origins;
};

Neighbours read_neighbours(const fs::path& sweep);

}  // namespace phasor
