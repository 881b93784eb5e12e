#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "platform/core/extent.h"

namespace phasor::ops {

/// Multi-scale deformable attention (Zhu et al. 2021): each query and head takes a weighted mean of
/// a few points in each of several maps. Points are read bilinearly, with zeros outside a map.
///
/// `value` [batch, cells, heads, head_dim] holds the flattened maps of `levels`. `sampling` [batch,
/// queries, heads, levels, points, 3] holds each point's (dx, dy, logit). `anchors`, fp32 [batch or
/// 1, queries, levels, 4], holds (x, y, sx, sy) and gets no gradient. A point lies at (x + dx * sx,
/// y + dy * sy), in cells of its level, whose first cell has its centre at (0.5, 0.5). Returns
/// [batch, queries, heads, head_dim].
at::Tensor deformable_attention(const at::Tensor& value, const std::vector<Extent>& levels,
                                const at::Tensor& sampling, const at::Tensor& anchors);

/// Reads fp32 `maps` [batch, rows, columns, channels] in the same way at `points` [batch, count,
/// 2], whose x and y run from 0 to 1. Returns [batch, count, channels].
at::Tensor sample_points(const at::Tensor& maps, const at::Tensor& points);

}  // namespace phasor::ops
