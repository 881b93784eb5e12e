#include "models/detection/matching.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "platform/core/assignment.h"
#include "platform/device/transfer.h"

namespace phasor {

TensorList match_queries(const TensorList& costs) {
  // A run that diverges is stopped by its loss, so any pairs will do.
  constexpr double kLargestCost = 1e10;
  std::vector<Readback> arriving;
  arriving.reserve(costs.size());
  for (const at::Tensor& own : costs)
    arriving.emplace_back(own.nan_to_num(0).clamp_(-kLargestCost, kLargestCost).contiguous());
  TensorList matched;
  for (size_t image = 0; image < costs.size(); ++image) {
    const at::Tensor& own = arriving[image].wait();
    const int64_t targets = own.size(1);
    const int64_t queries = own.size(2);
    const at::Tensor chosen = at::empty({own.size(0), targets}, at::kLong);
    const std::span<const float> all(own.data_ptr<float>(), own.numel());
    auto* out = chosen.data_ptr<int64_t>();
    at::parallel_for(0, targets > 0 ? own.size(0) : 0, 1, [&](int64_t begin, int64_t end) {
      for (int64_t layer = begin; layer < end; ++layer) {
        std::ranges::copy(
            cheapest_assignment(all.subspan(layer * targets * queries, targets * queries), targets,
                                queries),
            out + (layer * targets));
      }
    });
    matched.push_back(to_device(chosen, costs[image].device()));
  }
  return matched;
}

at::Tensor labels_of_queries(const at::Tensor& matched, const at::Tensor& labels, int64_t queries,
                             int64_t none) {
  const at::Tensor is_its = matched.unsqueeze(2).eq(at::arange(queries, matched.options()));
  return (is_its * (labels - none).unsqueeze(1)).sum(1) + none;
}

at::Tensor chosen_rows(const at::Tensor& all, const at::Tensor& chosen) {
  const at::Tensor firsts = at::arange(all.size(0), chosen.options()).unsqueeze(1) * all.size(1);
  return all.flatten(0, 1)
      .index_select(0, (chosen.clamp_min(0) + firsts).flatten())
      .view({chosen.size(0), chosen.size(1), all.size(2)});
}

}  // namespace phasor
