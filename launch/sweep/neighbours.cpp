#include "launch/sweep/neighbours.h"

#include "launch/run/run_folder.h"
#include "platform/core/error.h"

namespace phasor {

Neighbours read_neighbours(const fs::path& sweep) {
  Neighbours neighbours;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(sweep, absent)) {
    if (!fs::exists(entry.path() / "run.json", absent)) continue;
    try {
      neighbours.former_defaults.merge(read_run_record(entry.path()).former_defaults);
      const Json facts = read_run_facts(entry.path());
      const fs::path origin = facts.value("/init/checkpoint"_json_pointer,
                                          facts.value("/evaluates/path"_json_pointer, ""));
      if (origin.parent_path().filename() == "checkpoints")
        neighbours.origins.emplace(origin.parent_path().parent_path(), origin);
    } catch (const UserError&) {
      continue;  // A damaged run is refused as the point that it is, or has left the grid.
    }
  }
  return neighbours;
}

}  // namespace phasor
