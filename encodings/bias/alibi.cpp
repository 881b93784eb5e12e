// ALiBi (Press, Smith and Lewis 2022, arXiv 2108.12409): each head subtracts its slope times the
// distance from the logits. With n heads, a power of two, head h from 1 has slope 2^(-8h / n).
// Further heads take the odd-numbered slopes of 2n heads.

#include <ATen/ATen.h>

#include <bit>

#include "encodings/core/registry.h"
#include "platform/device/transfer.h"

namespace phasor {
namespace {

class Alibi final : public Encoding {
 public:
  using Options = NoOptions;

  Alibi(const Options& /*options*/, const EncodingSetup& setup) : heads_(setup.shape.heads) {}

  Claims claims() const override { return {.preserves_norms = true, .relative = true}; }

  LogitBias bias(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const at::Tensor slopes = tokens.cached(this, [&] {
      const auto n = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads_)));
      const at::Tensor h = at::arange(1, heads_ + 1, at::kDouble);
      const at::Tensor number = at::where(h <= n, h, h - n - 0.5);
      return to_device(-at::exp2(-8 * number / n).to(at::kFloat), tokens.device());
    });
    return {.rule = IndexRule::Distance, .slopes = slopes};
  }

 private:
  int64_t heads_;
};

const EncodingRegistration<Alibi> registration(
    "alibi", "A fixed slope per head times distance, subtracted from the logits");

}  // namespace
}  // namespace phasor
