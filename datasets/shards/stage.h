#pragma once

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Copies a data set into a subfolder of `local`, once per host, and returns that subfolder. The
/// ranks of a host share the work, and check each copy. Files that an earlier job copied are kept
/// if whole, and jobs may stage the same data at once. If a rank `gives_up`, returns `source`.
/// Collective.
fs::path stage_dataset(const fs::path& source, const fs::path& local, const Communicator& ranks,
                       const std::function<bool()>& gives_up);

}  // namespace phasor
