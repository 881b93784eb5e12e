#pragma once

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "platform/distributed/communicator.h"

namespace phasor {

/// Owns a duplicate of an MPI communicator.
struct Communicator::Handle {
  explicit Handle(MPI_Comm original) { MPI_Comm_dup(original, &comm); }
  ~Handle() {
    if (!has_loose_ends) MPI_Comm_free(&comm);
  }

  MPI_Comm comm = MPI_COMM_NULL;
  /// A barrier or a message may still be pending, so the communicator must be leaked: Open MPI
  /// would continue the barrier in freed memory, or deliver the message to a later communicator.
  mutable std::atomic<bool> has_loose_ends = false;
};

}  // namespace phasor
