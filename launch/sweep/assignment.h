#pragma once

#include "launch/run/job_setup.h"
#include "launch/sweep/grid.h"

namespace phasor {

/// A point, with the paths that the root has found for it.
struct Assignment {
  const Point& point;
  /// What stands for `model.init` or `sweep.evaluate`; empty to leave that out.
  fs::path origin;

  bool evaluates() const { return point.settings.contains(kEvaluateKey); }

  /// Of an evaluation: the changes to the saved model's config.
  Settings settings() const {
    Settings settings = point.settings;
    settings.erase(kEvaluateKey);
    const auto init = settings.extract("model.init");
    if (init && !evaluates() && !origin.empty()) {
      settings["model.init"] = {Value{origin.string()}, init.mapped().origin};
    }
    return settings;
  }
};

}  // namespace phasor
