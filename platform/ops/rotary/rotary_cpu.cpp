#include "platform/ops/rotary/rotate_cpu.h"

namespace phasor::ops {
namespace {

/// Tokens per work item, so that each row is read in long contiguous runs.
constexpr int64_t kRun = 32;

template <class T>
PHASOR_SHARED void rotate_run(const RotaryArguments& args, int64_t group, int64_t first_token,
                              float* scratch) {
  const RotatedHeads heads = args.heads;
  const int64_t pairs = heads.pairs;
  const int64_t end = std::min<int64_t>(first_token + kRun, heads.tokens);
  const int64_t first_row = group * args.rows_together;
  const bool by_head = args.angles.head_stride != 0;
  const auto cos_sin_of = [&](int64_t token, int64_t head) {
    float* own = scratch + (2 * pairs * (((by_head ? head : 0) * kRun) + token - first_token));
    return CosSin{own, own + pairs};
  };
  for (int64_t token = first_token; token < end; ++token) {
    for (int64_t head = 0; head < (by_head ? heads.key_heads : 1); ++head) {
      const float* angles = args.angles.at<float>(first_row, token, head);
      cos_sin_of(token, head).set(pairs, args.direction, args.magnitude, [=](int64_t i) {
        return angles[i];
      });
    }
  }
  const bool learns = args.angle_gradient.data != nullptr;
  for (int64_t row = first_row; row < args.end_of(group); ++row) {
    for (int64_t token = first_token; token < end; ++token) {
      for (int64_t head = 0; head < heads.key_heads; ++head) {
        float* gradient = learns ? args.angle_gradient.at<float>(group, token, head) : nullptr;
        if (learns && row == first_row) std::fill_n(gradient, pairs, 0.0F);
        prefetch_heads<T>(heads, row, token + 2, head);
        rotate_group<T>(heads, row, token, head, cos_sin_of(token, head), gradient);
      }
    }
  }
}

}  // namespace

void run_cpu(const RotaryArguments& args) {
  const int64_t runs = (args.heads.tokens + kRun - 1) / kRun;
  const int64_t channels = kRun * args.heads.key_heads * args.heads.head_dim;
  const int64_t grain = 1 + (8192 / (channels * args.rows_together));
  with_element(args.heads.element, [&]<class T>(T) {
    for_each_item(runs * args.row_groups(), grain, [&](int64_t item) {
      rotate_run<T>(args, item / runs, item % runs * kRun, thread_scratch(channels));
    });
  });
}

}  // namespace phasor::ops
