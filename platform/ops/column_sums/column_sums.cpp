#include "platform/ops/column_sums/column_sums.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/column_sums/kernel.h"

namespace phasor::ops {
namespace {

constexpr int64_t kGroups = 64;

void run(const at::Tensor& rows, const at::Tensor& sums, int64_t groups) {
  launch(ColumnSumArguments{pointer(rows), pointer<float>(sums), element_of(rows), rows.size(0),
                            groups, rows.stride(0), static_cast<int>(rows.size(1)),
                            /*accumulate=*/groups == 1},
         rows.device());
}

}  // namespace

void add_column_sums(const at::Tensor& sum, const at::Tensor& rows) {
  TORCH_CHECK(rows.dim() == 2 && sum.scalar_type() == at::kFloat && sum.is_contiguous() &&
                  sum.numel() == rows.size(1),
              "add_column_sums: expected an fp32 sum like a row of ", rows.sizes());
  if (!is_fused(Op::ColumnSums) || !is_kernel_type(rows) || rows.stride(1) != 1) {
    sum.add_(rows.sum(0, false, at::kFloat));
  } else if (rows.size(0) <= row_groups(rows.size(0), rows.device())) {
    run(rows, sum, 1);
  } else {
    const at::Tensor partials = at::empty({kGroups, rows.size(1)}, sum.options());
    run(rows, partials, kGroups);
    run(partials, sum, 1);
  }
}

}  // namespace phasor::ops
