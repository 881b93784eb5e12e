#pragma once

#include "platform/comm/communicator.h"
#include "platform/core/json.h"

namespace phasor {

/// Refuses a folder that cannot be written, one whose files a new run would overwrite, and a run of
/// a newer format.
void check_run_folder(const fs::path& run);

/// Refuses a locked run folder that some rank cannot see. Collective.
void require_shared_folder(const fs::path& run, const Communicator& ranks);

/// The content of results.json if it says that the run is done; otherwise null.
Json read_finished_results(const fs::path& run);

/// Keeps a second job out of a run folder, which it creates. Only the root rank holds one.
class RunLock {
 public:
  explicit RunLock(const fs::path& run);
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

 private:
  int descriptor_ = -1;
};

/// Writes run.json, with this job's `facts` and those of the jobs before it, then config.toml.
/// Removes the results of an earlier job.
void record_job(const fs::path& run, const Json& facts, const std::string& config_toml);

}  // namespace phasor
