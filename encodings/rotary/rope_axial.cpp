// Axial 2D RoPE (Heo, Park, Han and Yun 2024, arXiv 2403.13298): with m_i = base^(-i / (d / 4)),
// pair i turns by column * m_i and pair d / 4 + i by row * m_i. The paper interleaves the two; this
// is the order of its released weights.
#include "encodings/core/registry.h"
#include "encodings/rotary/grid_rotary.h"

namespace phasor {
namespace {

class RopeAxial final : public GridRotary {
 public:
  struct Options {
    RotaryOptions rotary{.base = 100};

    void declare(Keys& keys) {
      rotary.declare(keys);
      keys.at("base").help = "Sets the longest wavelength; Swin's presets take 50";
    }
  };

  RopeAxial(const Options& options, const EncodingSetup& setup)
      : GridRotary(options.rotary, setup) {}

 private:
  at::Tensor angles(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    return tokens.cached(this, [&] {
      return angles_of(axial_frequencies().unsqueeze(1).to(tokens.device()), tokens);
    });
  }
};

const EncodingRegistration<RopeAxial> registration(
    "rope_axial", "RoPE with half of the pairs for columns and half for rows");

}  // namespace
}  // namespace phasor
