#pragma once

#include <string_view>

namespace phasor {

/// Tells the job script how this launch is going, which a launcher's exit status cannot: it creates
/// the empty file `$PHASOR_LAUNCH.WORD`, if that variable is set. It never throws.
/// launch/slurm/phasor-job reads "progress", "done", "diverged", "mistake", "locked" and
/// "asked-to-stop".
void note_for_job_script(std::string_view word);

}  // namespace phasor
