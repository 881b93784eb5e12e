// RoPE whose frequencies are trained: pair j turns by position * exp(rate_j).

#include "encodings/plugin.h"

namespace {

using namespace phasor;

class TrainedRope final : public RotaryEncoding {
 public:
  using Options = RotaryOptions;

  TrainedRope(const Options& options, const EncodingSetup& setup)
      : RotaryEncoding(options, setup),
        rates_(setup.add_parameter(
            {"rates", {pairs()}, [base = options.base](at::IntArrayRef shape, RandomKey) {
               return at::arange(shape[0], at::kFloat) * -std::log(base) / shape[0];
             }})) {}

 private:
  at::Tensor angles(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const at::Tensor positions = tokens.only_new(tokens.positions()).unsqueeze(2).unsqueeze(3);
    return ops::wrap_angles(positions * rates_.use().to(at::kDouble).exp());
  }

  const Parameter& rates_;
};

const EncodingRegistration<TrainedRope> registration("trained_rope", "RoPE with trained rates");

}  // namespace
