#pragma once

#include "platform/optim/options.h"
#include "platform/train/parallel.h"

namespace phasor {

/// The bytes of a rank's flat buffers.
struct StateBytes {
  uint64_t weights = 0;    ///< The compute weights that it keeps.
  uint64_t gathered = 0;   ///< At most, of the two blocks of sharded weights that are in use.
  uint64_t optimizer = 0;  ///< Moments, and master weights where they are not the same memory.
  uint64_t gradients = 0;
  uint64_t in_flight = 0;  ///< At most, of gradients' buckets that exist only during backward.
  uint64_t saved = 0;      ///< This rank's part of a checkpoint.
};

/// What a store that is not yet allocated will need.
StateBytes predict_state_bytes(const ParameterStore& store, at::ScalarType precision,
                               const ParallelOptions& options, int ranks,
                               const OptimizerOptions& optimizer = {});

/// What a rank sends of weights and gradients in a step, by ring algorithms.
double predict_exchange_bytes(const ParameterStore& store, at::ScalarType precision,
                              const ParallelOptions& options, int ranks,
                              int64_t accumulation_steps);

}  // namespace phasor
