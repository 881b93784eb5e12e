#include "launch/sweep/neighbours.h"

#include "launch/trainer/run/run_folder.h"
#include "platform/core/error.h"

namespace phasor {

Neighbours::Neighbours(const fs::path& sweep) {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(sweep, absent)) {
    if (!fs::exists(entry.path() / "run.json", absent)) continue;
    try {
      const RunRecord record = read_run_record(entry.path());
      former_defaults_.insert(record.former_defaults.begin(), record.former_defaults.end());
      for (const auto& [key, setting] :
           record.former_defaults.empty() ? Settings() : record.settings)
        former_settings_.emplace(key, plain_text(setting.value));
      const Json facts = read_run_facts(entry.path());
      const fs::path origin = facts.value("/init/checkpoint"_json_pointer,
                                          facts.value("/evaluates/path"_json_pointer, ""));
      if (origin.parent_path().filename() == "checkpoints")
        origins_.emplace(origin.parent_path().parent_path(), origin);
    } catch (const UserError&) {
      continue;  // A damaged run is refused as the point that it is, or has left the grid.
    }
  }
}

Precedent Neighbours::precedent_for(const Settings& point) const {
  Precedent precedent{former_defaults_};
  for (const auto& [key, setting] : point) {
    if (former_settings_.contains({key, plain_text(setting.value)}))
      precedent.shared_keys.insert(key);
  }
  return precedent;
}

std::optional<fs::path> Neighbours::checkpoint_of(const fs::path& run) const {
  return origins_.contains(run) ? std::optional(origins_.at(run)) : std::nullopt;
}

}  // namespace phasor
