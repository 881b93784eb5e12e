#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/rotary/pairs.cuh"

namespace phasor::ops {
namespace {

// A thread keeps one place through a group of rows.
template <class T, int N>
__global__ void rotary_kernel(const __grid_constant__ RotaryArguments args) {
  const RotatedHeads& heads = args.heads;
  const auto item = static_cast<uint32_t>(thread_index());
  const uint32_t packs = heads.packs(N);
  const uint32_t row = item / packs / heads.key_heads;
  const uint32_t group = row / heads.tokens;
  if (group >= args.row_groups()) return;
  RotaryPlace place{group * args.rows_together, row % heads.tokens, item / packs % heads.key_heads,
                    item % packs * N};
  const Pairs<N> cos_sin = rotate_at<N>(args, place);
  Pack<float, N> gradient{};
  for (const uint32_t end = args.end_of(group); place.batch < end; ++place.batch)
    rotate_place<T, N>(heads, place, cos_sin, gradient);
  place.batch = group;
  store_angle_gradient(args, place, gradient);
}

template <class T, int N>
void rotate_all(const RotaryArguments& args, void* stream) {
  const int64_t items =
      int64_t{args.row_groups()} * args.heads.tokens * args.heads.key_heads * args.heads.packs(N);
  launch_kernel(rotary_kernel<T, N>, blocks_for(items), kThreads, stream, args);
}

}  // namespace

void run_cuda(const RotaryArguments& args, void* stream) {
  with_element(args.heads.element, [&]<class T>(T) {
    args.heads.splits_into(4) ? rotate_all<T, 4>(args, stream) : rotate_all<T, 1>(args, stream);
  });
}

}  // namespace phasor::ops
