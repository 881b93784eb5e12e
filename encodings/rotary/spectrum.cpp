#include "encodings/rotary/spectrum.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace phasor {
namespace {

constexpr double kFullCircle = 2 * std::numbers::pi;

/// YaRN (Peng et al. 2023, arXiv 2309.00071): a ramp over the pairs, from the one that makes
/// `beta_fast` full rotations within the original context length to the one that makes `beta_slow`.
at::Tensor yarn_share(const Spectrum& options, double base, int64_t pairs) {
  const auto count = static_cast<double>(pairs);
  const auto pair_with = [&](double rotations) {
    const auto length = static_cast<double>(options.original_length.value());
    return count * std::log(length / (rotations * kFullCircle)) / std::log(base);
  };
  const double first = std::max(std::floor(pair_with(options.beta_fast)), 0.0);
  const double last = std::min(std::ceil(pair_with(options.beta_slow)), (2 * count) - 1);
  return ((at::arange(pairs, at::kDouble) - first) / std::max(last - first, 1e-3)).clamp(0, 1);
}

/// Llama 3 (Grattafiori et al. 2024): a ramp over the rotations within the original context length.
at::Tensor llama3_share(const Spectrum& options, const at::Tensor& frequencies) {
  const at::Tensor rotations = frequencies * options.original_length.value() / kFullCircle;
  const double span = options.high_frequency_factor - options.low_frequency_factor;
  return ((options.high_frequency_factor - rotations) / span).clamp(0, 1);
}

}  // namespace

void Spectrum::declare(Keys& keys) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Key& {
    return keys.add(name, field, help).shared_by(kRotaryFamily);
  };
  add("spectrum", spectrum, "Spacing of the frequencies between the highest and the lowest")
      .one_of({"geometric", "linear"});
  add("scaling", scaling,
      "RoPE scaling to extend the context length; linear is position interpolation")
      .one_of({"none", "linear", "ntk", "yarn", "llama3"})
      .only_if("a factor above 1", [this] { return factor > 1; });
  add("factor", factor, "Scaling factor: the new context length over the original one")
      .at_least(1)
      .only_if("a scaling", [this] { return scaling != "none"; });
  add("original_length", original_length,
      "Context length before scaling; required for yarn and llama3")
      .at_least(1)
      .only_if(R"(scaling = "yarn" or "llama3")",
               [this] { return scaling == "yarn" || scaling == "llama3"; });
  const auto add_for = [&](const char* owner, const char* name, double& field, const char* help) {
    add(name, field, help).above(0).only_if(fmt::format(R"(scaling = "{}")", owner), [this, owner] {
      return scaling == owner;
    });
  };
  add_for("yarn", "beta_fast", beta_fast,
          "yarn: pairs with more rotations than this in original_length are not scaled");
  add_for("yarn", "beta_slow", beta_slow,
          "yarn: pairs with fewer rotations than this in original_length are fully scaled");
  add_for("llama3", "high_frequency_factor", high_frequency_factor,
          "llama3: pairs with more rotations than this in original_length are not scaled");
  add_for("llama3", "low_frequency_factor", low_frequency_factor,
          "llama3: pairs with fewer rotations than this in original_length are fully scaled");
}

void Spectrum::check(const EncodingSetup& setup) const {
  if ((scaling == "yarn" || scaling == "llama3") && !original_length)
    setup.refuse("original_length", "is required for " + scaling);
  if (beta_fast <= beta_slow) setup.refuse("beta_fast", "must be above beta_slow");
  if (high_frequency_factor <= low_frequency_factor)
    setup.refuse("high_frequency_factor", "must be above low_frequency_factor");
}

at::Tensor Spectrum::frequencies(double base, int64_t pairs) const {
  const auto count = static_cast<double>(pairs);
  // NTK scaling raises the base until the slowest pair is `factor` times slower.
  if (scaling == "ntk" && pairs > 1) base *= std::pow(factor, count / (count - 1));
  at::Tensor plain = at::pow(base, -at::arange(pairs, at::kDouble) / count);
  if (spectrum == "linear") plain = at::linspace(1, plain[-1].item<double>(), pairs, at::kDouble);
  if (scaling == "linear") return plain / factor;
  if (scaling == "yarn") return plain.lerp(plain / factor, yarn_share(*this, base, pairs));
  if (scaling == "llama3") return plain.lerp(plain / factor, llama3_share(*this, plain));
  return plain;
}

double Spectrum::magnitude() const { return scaling == "yarn" ? 1 + (0.1 * std::log(factor)) : 1; }

}  // namespace phasor
