#pragma once

#include "checkpoints/reader.h"
#include "launch/trainer/config/run_config.h"
#include "launch/trainer/task/task.h"
#include "platform/core/files.h"
#include "platform/parameters/store.h"

namespace phasor {

enum class Fit : uint8_t {
  Exact,        ///< The same names and shapes.
  NewEncoding,  ///< The encoding's parameters may be missing, extra or of another size, and
                ///< adapters missing.
};

/// Refuses stored tensors that do not fit the model, and warns of those that stay behind. Those
/// that start `reinitialised` are not looked at, nor those outside `covers` if that is given.
void check_fit(const ParameterStore& store, const Shapes& stored, Fit fit, const fs::path& origin,
               const std::set<std::string>& reinitialised = {}, const NameChoice& covers = {});

/// Refuses a checkpoint without the weights that `model.weights` names.
void check_has_weights(const CheckpointReader& reader, const RunConfig& config,
                       const fs::path& origin);

/// Reads this rank's `pieces` of a stored group, but for the parameters that start `reinitialised`.
/// A table of another image size is resampled if it `is_weights`, and otherwise left alone.
void read_parts(CheckpointReader& reader, const std::string& group, bool is_weights,
                const ParameterStore& store, NamedPieces pieces,
                const std::set<std::string>& reinitialised = {});

/// What `part` supplies, under the names that it has in the model.
Shapes part_shapes(const PretrainedPart& part);
/// As `check_fit`, for the parameters that `part` covers.
void check_part(const ParameterStore& store, const PretrainedPart& part);
void read_part(const PretrainedPart& part, const ParameterStore& store);

}  // namespace phasor
