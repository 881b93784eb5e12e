#pragma once

#include <functional>

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Raised with any change to a battery's configs, generated data or measures. Only leaderboards of
/// one version can be compared.
inline constexpr int kBatteryVersion = 1;

/// A metric that the leaderboard ranks: at its smallest size, which is the training size, and at
/// its largest.
struct RankedMetric {
  std::string name;  ///< As `Metric::name` gives it.
  std::string title;
  /// A difference up to this is a tie, however sure.
  double resolution;
  int decimals;
  double scale = 1;
};

/// One shipped sweep, which has a grid of seeds and learning rates but no encodings.
struct BatteryStage {
  std::string name;
  std::string config;
  std::vector<RankedMetric> metrics;
  /// The assignment that makes it evaluate as little as it can.
  std::string least_evaluation;
  /// Writes its data. Without this, the config names the data.
  std::function<void(const fs::path& out, const Communicator&)> generate;
  bool takes_data = false;  ///< `--data` replaces its data.
  bool continues = false;   ///< Its runs start from those of the stage before.
};

struct Battery {
  std::string task;
  std::string size;
  /// Costs are measured on the first.
  std::vector<BatteryStage> stages;
  std::vector<std::string> default_rivals;
  /// The built-in encodings that are made for the task.
  std::vector<std::string> all_rivals;
};

inline const std::vector<std::string> kArenaTasks{"text", "image", "video"};
inline const std::vector<std::string> kArenaSizes{"cpu", "gpu", "cluster"};

/// `has_data` says whether there is `--data`, without which a stage may have nothing to train on.
Battery battery_for(const std::string& task, const std::string& size, bool has_data);

}  // namespace phasor
