// Continuous RollPE (van de Geijn, Paliwal, Lüddecke and Ecker 2025, arXiv 2511.11668): at position
// p, Fourier coefficient k of a ring of n channels is multiplied by exp(-2 pi i k p / (wavelength
// n)). So it is RoPE in a Fourier basis. The handling of k = n / 2, which has no real rotation, is
// Phasor's choice.
#include <numbers>

#include "encodings/core/idle_options.h"
#include "encodings/core/registry.h"
#include "encodings/roll/roll_encoding.h"
#include "platform/device/transfer.h"
#include "platform/ops/linear/linear.h"
#include "platform/ops/phases/phases.h"

namespace phasor {
namespace {

class RollpeContinuous final : public RollEncoding {
 public:
  struct Options {
    double wavelength = 1;
    std::string nyquist = "fixed";
    RollOptions roll;

    void declare(Keys& keys) {
      keys.add("wavelength", wavelength,
               "Positions per roll by one channel: shift = position / wavelength")
          .between(1e-3, 1e6);
      keys.add("nyquist", nyquist,
               "The Nyquist coefficient n / 2 is fixed, or scaled by cos(pi p / wavelength)")
          .one_of({"fixed", "cosine"});
      roll.declare(keys);
    }
  };

  RollpeContinuous(const Options& options, const EncodingSetup& setup)
      : RollEncoding(options.roll, setup, options.wavelength),
        wavelength_(options.wavelength),
        scales_nyquist_(options.nyquist == "cosine" && ring_size() % 2 == 0),
        radians_(at::arange(1, (ring_size() + 1) / 2, at::kDouble) *
                 (-2 * std::numbers::pi / static_cast<double>(ring_size()))),
        basis_(fourier_basis()) {
    options_only_if<Options>(setup, {"nyquist"}, "rings of an even number of channels",
                             ring_size() % 2 == 0);
  }

  Claims claims() const override {
    return {.preserves_norms = !scales_nyquist_, .relative = !scales_nyquist_};
  }

  bool reads_input() const override { return false; }

 private:
  /// Orthonormal columns: the real and imaginary parts of each ring's coefficients that rotate,
  /// then each ring's mean, then for an even n each ring's coefficient n / 2.
  at::Tensor fourier_basis() const {
    const at::Tensor channel = at::arange(ring_size(), at::kDouble).unsqueeze(1);
    const at::Tensor phases = channel * radians_;
    std::vector<at::Tensor> parts{
        at::stack({phases.cos(), phases.sin()}, 2).flatten(1) * std::numbers::sqrt2,
        at::ones_like(channel)};
    if (ring_size() % 2 == 0) parts.push_back((channel * std::numbers::pi).cos());
    for (at::Tensor& part : parts) part = at::block_diag(std::vector(rings(), part));
    return (at::cat(parts, 1) / std::sqrt(ring_size())).to(at::kFloat);
  }

  at::Tensor basis_for(const Tokens& tokens) const {
    return tokens.cached(&basis_, [&] { return to_device(basis_, tokens.device()); });
  }

  at::Tensor shifts(const Tokens& tokens) const {
    return places(tokens).to(at::kDouble).unsqueeze(2) / wavelength_;
  }

  at::Tensor angles(const Tokens& tokens) const {
    return tokens.cached(&radians_, [&] {
      const at::Tensor rotating = ops::wrap_angles(
          (shifts(tokens).unsqueeze(4) * to_device(radians_, tokens.device())).flatten(3));
      // With angles of 0 for the rest, the kernel works on whole vectors.
      return at::constant_pad_nd(rotating, {0, (basis_.size(0) / 2) - rotating.size(3)});
    });
  }

  // The basis is orthonormal, so the coefficients give the same scores without the inverse
  // transform. In bf16 it is rounded like the projection's weights, which keeps them relative.
  std::optional<ops::QueryKeyValue> encode_in_place(const ops::Projection& projection,
                                                    const Tokens& tokens) const override {
    if (scales_nyquist_) return {};
    const auto& [packed, heads, key_heads] = projection;
    const at::ScalarType precision = packed.scalar_type();
    const at::Tensor basis =
        tokens.cached(&wavelength_, [&] { return basis_for(tokens).to(precision); });
    const auto parts = packed.split_with_sizes({heads + key_heads, key_heads}, 2);
    const ops::Projection coefficients{ops::times_constant(parts[0], basis), heads, key_heads};
    return ops::QueryKeyValue{ops::rotate_in_place(coefficients, angles(tokens)).pair, parts[1]};
  }

  QueryKey encode(const QueryKey& projected, const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const at::Tensor basis = basis_for(tokens);
    const auto to_fourier = [&](const at::Tensor& heads) {
      return heads.to(at::kFloat).matmul(basis);
    };
    const auto from_fourier = [&](at::Tensor coefficients) {
      if (scales_nyquist_) {
        coefficients = coefficients * tokens.cached(&scales_nyquist_, [&] {
          return at::constant_pad_nd((shifts(tokens) * std::numbers::pi).cos().to(at::kFloat),
                                     {basis.size(0) - rings(), 0}, 1);
        });
      }
      return coefficients.matmul(basis.t()).to(projected.query.scalar_type());
    };
    const QueryKey rotated =
        ops::rotate({to_fourier(projected.query), to_fourier(projected.key)}, angles(tokens));
    return {from_fourier(rotated.query), from_fourier(rotated.key)};
  }

  double wavelength_;
  bool scales_nyquist_;
  at::Tensor radians_;  // by which each coefficient rotates in a roll by one channel
  at::Tensor basis_;
};

const EncodingRegistration<RollpeContinuous> registration(
    "rollpe_continuous", "RollPE by fractions of a channel, in a Fourier basis");

}  // namespace
}  // namespace phasor
