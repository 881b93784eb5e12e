#pragma once

#include "datasets/text/text_dataset.h"
#include "launch/run/run_config.h"
#include "platform/train/loop.h"

namespace phasor {

/// Where a job's first step begins.
struct Start {
  enum class Kind : uint8_t { Fresh, Weights, Fork, Resume };

  Kind kind = Kind::Fresh;
  fs::path folder;  ///< The checkpoint, unless fresh.
  Progress progress;
  /// Of a resumed run: the state that its checkpoint holds.
  Json state = Json::object();
  NamedTensors weights;

  std::string describe() const;
};

struct StartRequest {
  const RunConfig& config;
  const TextDataset& data;
  const ParameterStore& parameters;
  int64_t total_steps = 0;
  fs::path own;   ///< The run's latest checkpoint, if it has one.
  fs::path fork;  ///< What `--fork` names, if anything.
};

/// A run's own checkpoint comes first, then `--fork`, then `model.init`. Reads the weights, and
/// refuses a start that does not fit the config.
Start choose_start(const StartRequest& request);

/// Fills an allocated model and its optimizer, and frees the weights that `start` holds.
void restore(Start& start, uint64_t seed, ParameterStore& parameters, const Optimizer& optimizer);

/// Refuses data whose token ids mean something else than those of the checkpoint from `folder`.
void check_same_tokens(const Checkpoint& checkpoint, const fs::path& folder,
                       const TextDataset& data, const Config& config);

}  // namespace phasor
