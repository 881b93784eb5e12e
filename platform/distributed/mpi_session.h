#pragma once

#include <string>
#include <string_view>

#include "platform/distributed/communicator.h"

namespace phasor {

/// MPI for the life of the program. It starts only under a launcher such as mpirun or srun.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  const Communicator& world() const { return world_; }

  /// Prints `message` on the lowest rank that failed. Returns if all ranks failed; otherwise the
  /// others may be waiting for this one, so it ends the job with `status`.
  void report_failure(std::string_view message, int status) const;

  /// Whether this process has lost touch with its launcher. Open MPI then ends only the ranks
  /// that call it, which one rank alone never does.
  static bool has_lost_launcher();

  /// The MPI library's name and version.
  static std::string library();

 private:
  Communicator world_;
  Communicator failures_;
  bool started_ = false;
};

}  // namespace phasor
