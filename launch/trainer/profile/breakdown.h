#pragma once

#include <string>
#include <vector>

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

/// A sentence for each share that is plainly out of line. Takes each rank's breakdown.
std::vector<std::string> profile_advice(const Json& ranks);

/// A job's breakdown, for people.
std::string profile_table(const Json& breakdown);

/// This rank's events, as a process of the trace. Not collective.
std::string trace_process(const profile::Recording& recording, const Communicator& ranks);

std::string trace_of(const std::vector<std::string>& processes);

}  // namespace phasor
