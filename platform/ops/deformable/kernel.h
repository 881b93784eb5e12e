#pragma once

#include "platform/core/element.h"

namespace phasor::ops {

inline constexpr int kMaxLevels = 8;
/// Of one query and head, over all levels.
inline constexpr int kMaxSampledPoints = 128;

struct SampledLevel {
  int rows, columns, first_cell;
};

/// The two cells around a place on one axis. One outside the map is moved into it, and weighs 0.
struct Neighbours {
  int low, high;
  float low_weight, high_weight;
  float low_slope, high_slope;  ///< Of the weights, by the place.
};

PHASOR_SHARED Neighbours neighbours_of(float place, int cells) {
  const auto size = static_cast<float>(cells);
  // NaN lands outside too.
  const float from_centre = place > -1 && place < size + 1 ? place - 0.5F : -2;
  const int toward_zero = static_cast<int>(from_centre);
  const int low = toward_zero - (from_centre < static_cast<float>(toward_zero) ? 1 : 0);
  const float share = from_centre - static_cast<float>(low);
  const bool has_low = low >= 0 && low < cells;
  const bool has_high = low >= -1 && low < cells - 1;
  return {has_low ? low : 0,    has_high ? low + 1 : 0, has_low ? 1 - share : 0,
          has_high ? share : 0, has_low ? -1.0F : 0,    has_high ? 1.0F : 0};
}

/// The four cells around a point: above left and right, then below.
struct Footprint {
  Neighbours across, down;

  PHASOR_SHARED int cell(int corner, const SampledLevel& level) const {
    return level.first_cell + ((corner < 2 ? down.low : down.high) * level.columns) +
           (corner % 2 == 0 ? across.low : across.high);
  }
  PHASOR_SHARED float weight(int corner) const { return of_row(corner) * of_column(corner); }
  PHASOR_SHARED float slope_across(int corner) const {
    return of_row(corner) * (corner % 2 == 0 ? across.low_slope : across.high_slope);
  }
  PHASOR_SHARED float slope_down(int corner) const {
    return (corner < 2 ? down.low_slope : down.high_slope) * of_column(corner);
  }
  PHASOR_SHARED float of_row(int corner) const {
    return corner < 2 ? down.low_weight : down.high_weight;
  }
  PHASOR_SHARED float of_column(int corner) const {
    return corner % 2 == 0 ? across.low_weight : across.high_weight;
  }
};

/// All tensors are contiguous. The CPU kernel takes fp32 only.
struct DeformableArguments {
  const void* value;
  const void* sampling;
  const float* anchors;
  void* output;
  Element element;
  SampledLevel level[kMaxLevels];
  int batch, anchor_rows, cells, queries, heads, head_dim, levels, points;

  /// `row` counts the queries of the whole batch.
  PHASOR_SHARED const float* anchors_of(int64_t row) const {
    return anchors + (4 * (anchor_rows == 1 ? row % queries : row) * levels);
  }
};

struct DeformableBackwardArguments {
  DeformableArguments forward;  ///< With the output's gradient in place of the output.
  float* sampling_gradient;
  /// fp32, or with `fixed_scale` int64. The CUDA kernel adds to it.
  void* value_gradient;
  /// The fixed-point scale that makes the CUDA kernel's atomic sums deterministic, or null.
  const float* fixed_scale;
};

void run_cpu(const DeformableArguments& args);
void run_cuda(const DeformableArguments& args, void* stream);
void run_cpu(const DeformableBackwardArguments& args);
void run_cuda(const DeformableBackwardArguments& args, void* stream);

}  // namespace phasor::ops
