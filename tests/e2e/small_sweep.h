#pragma once

#include "tests/e2e/job.h"

namespace phasor::test {

/// A small run's folder, with a sweep over its config.
class SmallSweep : public SmallRun {
 public:
  /// Writes `OUT.toml`, which extends small.toml with `toml`, and returns the arguments that run it
  /// into `out`.
  Arguments sweep(const std::string& out, const std::string& toml,
                  const Arguments& more = {}) const {
    const fs::path file = write(out + ".toml", "extends = \"small.toml\"\n" + toml);
    return joined({"sweep", file, "--out", path() / out}, more);
  }

  /// How many jobs have worked on a run.
  size_t launches(const std::string& run) const {
    return read_json(path() / run / "run.json")["jobs"].size();
  }

  /// The names of the folders in `out`.
  Arguments runs_in(const std::string& out) const {
    Arguments names;
    for (const auto& entry : fs::directory_iterator(path() / out)) {
      if (entry.is_directory()) names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }
};

}  // namespace phasor::test
