#pragma once

#include "launch/sweep/tuning.h"
#include "platform/config/keys.h"
#include "platform/core/json.h"

namespace phasor {

inline constexpr const char* kEvaluateKey = "sweep.evaluate";

struct SweepOptions {
  std::optional<std::string> baseline;
  int64_t ranks_per_run = 1;
  std::optional<fs::path> evaluate;
  std::vector<std::string> tune;
  int64_t extend = 3;

  void declare(Keys& keys);
};

/// One run of a sweep.
struct Point {
  Coordinates coordinates;
  /// A run's config, and `kEvaluateKey` if it only evaluates. Not yet checked.
  Settings settings;
  /// Null, or a paper's `figures` by metric, and their `source`.
  Json published;
  /// Of its folder; see `name_points`.
  std::string name;
  /// The run that it would start from has diverged.
  bool blocked = false;
  /// It starts from the run that a tuned sweep has chosen for it.
  bool follows_choice = false;
  /// It stands for a run whose tuned values are not chosen, and has no folder.
  bool awaits_choice = false;

  /// What a key is here as plain text, be it a coordinate, set or a default.
  std::optional<std::string> value_of(const std::string& key) const;
};

struct Sweep {
  std::string source;
  SweepOptions options;
  /// Seed by seed, so that an unfinished sweep has whole pairs.
  std::vector<Point> points;
  /// Once the points are those that a state of tuning has; see `TunedGrid`.
  std::optional<Tuning> tuning;
};

/// Crosses the variants with the grid, into at most 10,000 points. An assignment to a key of the
/// grid narrows it to that value.
Sweep read_sweep(const fs::path& file, const std::vector<std::string>& assignments);

/// The same from settings. Messages call their source `file`.
Sweep make_sweep(Settings settings, Settings overrides, const fs::path& file);

/// Gives the figures of one `[[sweep.published]]` to the points that it is `for`. `known` holds
/// every value of every coordinate.
void add_published(Settings table, const std::string& origin, const std::vector<Coordinates>& known,
                   std::vector<Point>& points);

}  // namespace phasor
