// PoPE (Gopalakrishnan, Csordás, Schmidhuber and Mozer 2025, arXiv 2509.10534): query i and key j
// score sum_c softplus(q_c) softplus(k_c) cos((j - i) w_c + delta_c), where w_c = base^(-c / d) for
// each of the d channels. So a channel becomes a pair, whose length is the content and whose angle
// is the position.

#include <ATen/ATen.h>

#include <numbers>

#include "encodings/core/text_only.h"
#include "encodings/rotary/spectrum.h"
#include "platform/ops/phases/phases.h"

namespace phasor {
namespace {

class Pope final : public Encoding {
 public:
  struct Options {
    double base = 10000;
    std::string delta_init = "zero";

    void declare(Keys& keys) {
      keys.add("base", base, "Channel c of d rotates by base^(-c/d) radians per position")
          .above(1)
          .shared_by(kRotaryFamily);
      keys.add("delta_init", delta_init, "The keys' phases start at 0, or uniform in [-2 pi, 0]")
          .one_of({"zero", "uniform"})
          .initialises = true;
    }
  };

  Pope(const Options& options, const EncodingSetup& setup)
      : base_(options.base), shape_(setup.shape) {
    const Initializer spread = [](at::IntArrayRef shape, RandomKey key) {
      return uniform(std::numbers::pi)(shape, key) - std::numbers::pi;
    };
    for (const int64_t layer : setup.layers) {
      deltas_[layer] = &setup.add_parameter(
          {.name = fmt::format("{}.delta", layer),
           .shape = {shape_.key_heads, shape_.head_dim},
           .initializer = options.delta_init == "uniform" ? spread : constant(0),
           .bounds = std::pair(kLowestDelta, 0.0)});
    }
  }

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_sequence("pope", layout);
  }

  bool reads_input() const override { return false; }
  Claims claims() const override { return {.relative = true}; }

  // The wide queries and keys, and the keys' lengths.
  int64_t activations_per_token() const override {
    return ((2 * shape_.heads) + (3 * shape_.key_heads)) * shape_.head_dim;
  }

  QueryKey transform(const QueryKey& projected, const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const int64_t channels = shape_.head_dim;
    const at::Tensor angles = tokens.cached(this, [&] {
      const at::Tensor positions = tokens.only_new(tokens.positions()).unsqueeze(2).unsqueeze(3);
      return ops::wrap_angles(positions *
                              Spectrum().frequencies_at(positions, tokens, base_, channels));
    });
    // Queries start at the angle 0 and keys at delta. From there both rotate as in RoPE.
    const at::Tensor delta = deltas_.at(site.layer)->use().clamp(kLowestDelta, 0);
    const at::Tensor query = at::constant_pad_nd(at::softplus(projected.query), {0, channels});
    const at::Tensor key =
        at::softplus(projected.key).unsqueeze(3) * at::stack({delta.cos(), delta.sin()}, 1);
    return ops::rotate({query, key.flatten(3).to(query.dtype())}, angles, ops::Pairing::Halves);
  }

 private:
  static constexpr double kLowestDelta = -2 * std::numbers::pi;

  double base_;
  ModelShape shape_;
  std::map<int64_t, const Parameter*> deltas_;
};

const EncodingRegistration<Pope> registration(
    "pope", "PoPE: content sets the magnitude of each channel, and position its phase");

}  // namespace
}  // namespace phasor
