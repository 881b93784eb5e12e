#pragma once

#include "launch/trainer/config/former_defaults.h"
#include "platform/core/json.h"

namespace phasor {

/// What the runs of an earlier release bind a point of their sweep to.
struct Precedent {
  FormerDefaults former_defaults;
  /// The keys that one of them has recorded with the point's value.
  std::set<std::string> shared_keys;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Precedent, former_defaults, shared_keys)

/// The runs that a sweep has started.
class Neighbours {
 public:
  explicit Neighbours(const fs::path& sweep);

  Precedent precedent_for(const Settings& point) const;
  /// The checkpoint that `run` stood for where `model.init` or `sweep.evaluate` named it, if any.
  std::optional<fs::path> checkpoint_of(const fs::path& run) const;

 private:
  FormerDefaults former_defaults_;
  std::set<std::pair<std::string, std::string>> former_settings_;
  std::map<fs::path, fs::path> origins_;
};

}  // namespace phasor
