#include <array>

#include "platform/ops/gated_rotary/kernel.h"
#include "platform/ops/rotary/rotate_cpu.h"

namespace phasor::ops {
namespace {

/// Walks one head along the tokens.
template <class T>
class HeadWalk {
 public:
  PHASOR_SHARED HeadWalk(const GatedRotaryArguments& args, int64_t sample, int64_t head)
      : args_(args), sample_(sample), head_(head) {}

  PHASOR_SHARED void forward() {
    for (int64_t token = 0; token < args_.heads.tokens; ++token) args_.write_ratio(place(token));
    for (int64_t token = 0; token < args_.heads.tokens; ++token) {
      prefetch_heads<T>(args_.heads, sample_, token + kAhead, head_);
      move(token, 1);
      rotate_token(token, 1);
    }
  }

  PHASOR_SHARED void backward() {
    for (int64_t token = 0; token < args_.heads.tokens; ++token) move(token, 1);
    for (int64_t token = int64_t{args_.heads.tokens} - 1; token >= 0; --token) {
      prefetch_heads<T>(args_.heads, sample_, token - kAhead, head_);
      rotate_token(token, -1);
      move(token, -1);
      float shares = 0;
#pragma omp simd reduction(+ : shares)
      for (int i = 0; i < pairs_; ++i)
        shares += later_[i] * static_cast<float>(steps_[i]) * static_cast<float>(i);
      args_.add_gradient(place(token), shares);
    }
  }

 private:
  static constexpr int64_t kAhead = 4;

  PHASOR_SHARED RotaryPlace place(int64_t token) const { return {sample_, token, head_, 0}; }

  /// Adds a token's steps to the phases, or takes them off.
  PHASOR_SHARED void move(int64_t token, double direction) {
    auto steps = phase_steps(args_, place(token));
    const double factor = integer_power(args_.ratios[args_.entry(place(token))], kGatedPack);
    for (int first = 0; first < pairs_; first += kGatedPack) {
      PHASOR_EACH_LANE
      for (int i = 0; i < kGatedPack; ++i) {
        steps_[first + i] = steps[i];
        phases_[first + i] += direction * steps[i];
        steps[i] *= factor;
      }
    }
  }

  PHASOR_SHARED void rotate_token(int64_t token, float direction) {
    const CosSin cos_sin{cosines_.data(), sines_.data()};
    cos_sin.set(pairs_, direction, 1,
                [this](int64_t i) { return static_cast<float>(wrap_angle(phases_[i])); });
    rotate_group<T>(args_.heads, sample_, token, head_, cos_sin, later_.data());
  }

  const GatedRotaryArguments args_;
  const int64_t sample_, head_;
  const int pairs_ = static_cast<int>(args_.heads.pairs);
  std::array<double, kMaxPhasePairs> phases_{}, steps_{};
  std::array<float, kMaxPhasePairs> cosines_{}, sines_{};
  std::array<float, kMaxPhasePairs>
      later_{};  // the gradient of the phases that backward has passed
};

}  // namespace

void run_cpu(const GatedRotaryArguments& args) {
  const int64_t heads = args.heads.key_heads;
  with_element(args.heads.element, [&]<class T>(T) {
    for_each_item(args.heads.batch * heads, 1, [&](int64_t item) {
      HeadWalk<T> walk(args, item / heads, item % heads);
      args.logit_gradient == nullptr ? walk.forward() : walk.backward();
    });
  });
}

}  // namespace phasor::ops
