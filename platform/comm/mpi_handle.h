#pragma once

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "platform/comm/communicator.h"

namespace phasor {

/// Owns a duplicate of an MPI communicator.
struct Communicator::Handle {
  explicit Handle(MPI_Comm original) { MPI_Comm_dup(original, &comm); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { MPI_Comm_free(&comm); }

  MPI_Comm comm = MPI_COMM_NULL;
};

}  // namespace phasor
