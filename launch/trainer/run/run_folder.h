#pragma once

#include <string_view>

#include "platform/core/folder_lock.h"
#include "platform/core/json.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Refuses an `--out` that is no folder, or that cannot be written or made.
void check_writable_folder(const fs::path& out);

/// The content of run.json. A newer format is refused.
Json read_run_facts(const fs::path& run);

/// The content of results.json, which has a `status` and a `step`; null without one that is whole.
Json read_results(const fs::path& run);

/// Refuses a folder that cannot be written, one whose files a new run would overwrite, and a run of
/// a newer format.
void check_run_folder(const fs::path& run);

/// Refuses a locked run folder that some rank cannot see. Collective.
void require_shared_folder(const fs::path& run, const Communicator& ranks);

/// The content of results.json if it says that the run is done; otherwise null.
Json read_finished_results(const fs::path& run);

/// Why `path` is a run whose newest checkpoint is not its result, as in "has diverged"; empty if it
/// has finished, or is no run.
std::string why_unfinished(const fs::path& path);

/// Like `find_checkpoint`, but of a run that has diverged it gives the last healthy one.
fs::path usable_checkpoint(const fs::path& path);

/// Like `find_checkpoint`, but refuses an unfinished run. `named_by` is the key that gives `path`.
fs::path finished_checkpoint(const fs::path& path, std::string_view named_by);

/// Keeps a second job out of a run folder. Only the root rank holds one.
std::unique_ptr<FolderLock> lock_run(const fs::path& run, double timeout_seconds);

/// Writes run.json, with this job's `facts` and those of the jobs before it, then config.toml.
/// Removes the results of an earlier job.
void record_job(const fs::path& run, const Json& facts, const std::string& config_toml);

/// Tells the job script how this launch is going, which a launcher's exit status cannot: it creates
/// the empty file `$PHASOR_LAUNCH.WORD`, if that variable is set. It never throws.
/// launch/slurm/phasor-job reads "progress", "done", "diverged", "mistake", "locked" and
/// "asked-to-stop".
void note_for_job_script(std::string_view word);

}  // namespace phasor
