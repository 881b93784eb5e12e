#include "encodings/rotary/spectrum.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace phasor {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// YaRN (Peng et al. 2023, arXiv 2309.00071): a ramp over the pairs, from the one that turns
/// `beta_fast` times within the original length to the one that turns `beta_slow` times.
at::Tensor yarn_share(const Spectrum& options, double base, int64_t pairs) {
  const auto count = static_cast<double>(pairs);
  const auto pair_turning = [&](double turns) {
    const auto length = static_cast<double>(options.original_length.value());
    return count * std::log(length / (turns * kTurn)) / std::log(base);
  };
  const double first = std::max(std::floor(pair_turning(options.beta_fast)), 0.0);
  const double last = std::min(std::ceil(pair_turning(options.beta_slow)), (2 * count) - 1);
  return ((at::arange(pairs, at::kDouble) - first) / std::max(last - first, 1e-3)).clamp(0, 1);
}

/// Llama 3 (Grattafiori et al. 2024): a ramp over the number of turns within the original length.
at::Tensor llama3_share(const Spectrum& options, const at::Tensor& frequencies) {
  const at::Tensor turns = frequencies * options.original_length.value() / kTurn;
  const double span = options.high_frequency_factor - options.low_frequency_factor;
  return ((options.high_frequency_factor - turns) / span).clamp(0, 1);
}

}  // namespace

void Spectrum::declare(Keys& keys) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Key& {
    return keys.add(name, field, help).shared_by(kRotaryFamily);
  };
  add("spectrum", spectrum, "How frequencies are spaced between the fastest and the slowest")
      .one_of({"geometric", "linear"});
  add("scaling", scaling, "How to stretch them for a longer context")
      .one_of({"none", "linear", "ntk", "yarn", "llama3"})
      .only_if("a factor above 1", [this] { return factor > 1; });
  add("factor", factor, "How many times longer that context is, which a scaling requires")
      .at_least(1)
      .only_if("a scaling", [this] { return scaling != "none"; });
  add("original_length", original_length,
      "The context before stretching, which yarn and llama3 require")
      .at_least(1)
      .only_if(R"(scaling = "yarn" or "llama3")",
               [this] { return scaling == "yarn" || scaling == "llama3"; });
  const auto add_for = [&](const char* owner, const char* name, double& field, const char* help) {
    add(name, field, help).above(0).only_if(fmt::format(R"(scaling = "{}")", owner), [this, owner] {
      return scaling == owner;
    });
  };
  add_for("yarn", "beta_fast", beta_fast, "yarn keeps pairs that turn more often than this");
  add_for("yarn", "beta_slow", beta_slow, "yarn fully stretches pairs that turn less often");
  add_for("llama3", "high_frequency_factor", high_frequency_factor, "As beta_fast, for llama3");
  add_for("llama3", "low_frequency_factor", low_frequency_factor, "As beta_slow, for llama3");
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
