// KERPLE (Chi, Fan, Ramadge and Rudnicky 2022, arXiv 2205.09921): at distance D, each head
// subtracts p ln(1 + a D) from the logit, or in the power form a D^p. All layers share a and p.

#include <ATen/ATen.h>

#include <cmath>

#include "encodings/core/registry.h"
#include "encodings/core/text_only.h"

namespace phasor {
namespace {

class Kerple final : public Encoding {
 public:
  struct Options {
    std::string form = "log";

    void declare(Keys& keys) {
      keys.add("form", form, "At distance D, subtract p ln(1 + a D), or a D^p")
          .one_of({"log", "power"});
    }
  };

  Kerple(const Options& options, const EncodingSetup& setup)
      : is_power_(options.form == "power"),
        a_(add_bounded(setup, "a", 1, INFINITY)),
        p_(add_bounded(setup, "p", 2, is_power_ ? 2 : INFINITY)) {}

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_sequence("kerple", layout);
  }

  bool reads_input() const override { return false; }
  Claims claims() const override { return {.preserves_norms = true, .relative = true}; }

  LogitBias bias(const Site& site) const override {
    const at::Tensor a = clamped(a_);
    const at::Tensor p = clamped(p_);
    const at::Tensor distance = at::arange(site.pass.tokens.layout().extent(), a.options());
    return {.rule = IndexRule::Distance,
            .table = is_power_ ? -a * distance.pow(p) : -p * (a * distance).log1p()};
  }

 private:
  /// One number per head, drawn from U(0, `range`), and kept between 0.01 and `most`.
  static const Parameter& add_bounded(const EncodingSetup& setup, const char* name, double range,
                                      double most) {
    const auto draw = [range](at::IntArrayRef shape, RandomKey key) {
      return uniform(range / 2)(shape, key) + (range / 2);
    };
    return setup.add_parameter({.name = name,
                                .shape = {setup.shape.heads},
                                .initializer = draw,
                                .bounds = std::pair(0.01, most)});
  }

  /// [heads, 1]. Loaded weights may lie beyond the bounds, which only training enforces.
  static at::Tensor clamped(const Parameter& parameter) {
    const auto [least, most] = parameter.spec().bounds.value();
    return parameter.use().clamp(least, most).unsqueeze(1);
  }

  bool is_power_;
  const Parameter& a_;
  const Parameter& p_;
};

const EncodingRegistration<Kerple> registration(
    "kerple", "A trained logarithm or power of the distance, subtracted from the logits");

}  // namespace
}  // namespace phasor
