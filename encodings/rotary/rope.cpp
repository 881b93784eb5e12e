// RoPE (Su et al. 2021, arXiv 2104.09864): pair j of n rotates by position * base^(-j / n).

#include <ATen/ATen.h>

#include "encodings/rotary/rotary_encoding.h"
#include "encodings/rotary/spectrum.h"
#include "platform/device/transfer.h"
#include "platform/ops/phases/phases.h"

namespace phasor {
namespace {

class Rope final : public RotaryEncoding {
 public:
  using Options = RopeOptions;

  Rope(const Options& options, const EncodingSetup& setup)
      : RotaryEncoding(options.rotary, setup),
        base_(options.rotary.base),
        spectrum_(options.spectrum) {
    spectrum_.check(setup);
  }

 private:
  at::Tensor angles(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    return tokens.cached(this, [&] {
      const at::Tensor positions = tokens.only_new(tokens.positions()).unsqueeze(2).unsqueeze(3);
      return ops::wrap_angles(positions *
                              to_device(spectrum_.frequencies(base_, pairs()), tokens.device()));
    });
  }

  double magnitude() const override { return spectrum_.magnitude(); }

  double base_;
  Spectrum spectrum_;
};

const EncodingRegistration<Rope> registration("rope",
                                              "RoPE: rotates queries and keys by their position");

}  // namespace
}  // namespace phasor
