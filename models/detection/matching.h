#pragma once

#include "platform/parameters/backward.h"

namespace phasor {

/// Hungarian matching. Each of `costs` is fp32 [layers, targets, queries] for one image. Returns
/// for each the queries of its targets, int64 [layers, targets] on the same device, with -1 where
/// targets outnumber queries. It is the one place where a step waits for a GPU.
TensorList match_queries(const TensorList& costs);

/// int64 [layers, queries]: the label of the target that each query is `matched` to, or `none`.
at::Tensor labels_of_queries(const at::Tensor& matched, const at::Tensor& labels, int64_t queries,
                             int64_t none);

/// Of `all` [layers, queries, width], the `chosen` [layers, count] of each layer. -1 counts as 0.
at::Tensor chosen_rows(const at::Tensor& all, const at::Tensor& chosen);

}  // namespace phasor
