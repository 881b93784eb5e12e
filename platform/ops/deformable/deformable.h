#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "platform/core/extent.h"

namespace phasor::ops {

/// Multi-scale deformable attention (Zhu et al. 2021): each query and head takes a weighted mean of
/// a few points in each of several maps. Points are read bilinearly, with zeros outside a map.
///
/// `value` [batch, cells, heads, head_dim] has the maps of `levels` in turn, row by row.
/// `sampling` [batch, queries, heads, levels, points, 3] has each point's offset across and down,
/// and its logit. `anchors`, fp32 [batch or 1, queries, levels, 4], gets no gradient: it has the x
/// and y that offsets start from and the lengths of their units, all in cells of that level, whose
/// first cell has its centre at (0.5, 0.5). Returns [batch, queries, heads, head_dim].
at::Tensor deformable_attention(const at::Tensor& value, const std::vector<Extent>& levels,
                                const at::Tensor& sampling, const at::Tensor& anchors);

/// Reads fp32 `maps` [batch, rows, columns, channels] in the same way at `points` [batch, count,
/// 2], whose x and y run from 0 to 1. Returns [batch, count, channels].
at::Tensor sample_points(const at::Tensor& maps, const at::Tensor& points);

}  // namespace phasor::ops
