#pragma once

#include "platform/core/json.h"
#include "platform/distributed/communicator.h"
#include "platform/profile/recording.h"

/// Where a step's time goes, as JSON. docs/performance.md has the fields.
namespace phasor {

Json describe_matmul(const profile::MatmulShape& shape);

/// This rank's seconds per step. Not collective.
Json rank_breakdown(const profile::Recording& recording, const Communicator& ranks);

/// Takes each rank's breakdown, and the first rank's recording for its products and ops.
Json job_breakdown(const Json& ranks, const profile::Recording& recording, int64_t first_step,
                   bool by_device_clock);

}  // namespace phasor
