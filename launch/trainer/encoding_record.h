#pragma once

#include "models/model.h"
#include "platform/core/files.h"

namespace phasor {

/// Writes scores.json, with the weights that the encoding has now: its score map, and for images
/// its frequencies by layer and the point that they reconstruct.
void record_encoding(const fs::path& run, const Model& model);

/// What is left of a point at the centre of a square when only `frequencies` [any, 2], by column
/// and by row, are kept of its Fourier transform. Returns [2 * reach + 1, 2 * reach + 1], with 1 at
/// the centre.
at::Tensor reconstruct_point(const at::Tensor& frequencies, int64_t reach);

}  // namespace phasor
