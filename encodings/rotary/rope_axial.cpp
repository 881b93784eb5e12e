// Axial 2D RoPE (Heo, Park, Han and Yun 2024, arXiv 2403.13298): with m_i = base^(-i / (d / 4)),
// pair i rotates by column * m_i and pair d / 4 + i by row * m_i. The paper interleaves the two;
// this is the order of its released weights. EVA02 (Fang et al. 2023) scales rows and columns to a
// fixed span.
#include "encodings/core/registry.h"
#include "encodings/rotary/grid_rotary.h"
#include "platform/attention/grid.h"
#include "platform/device/transfer.h"

namespace phasor {
namespace {

class RopeAxial final : public GridRotary {
 public:
  struct Options {
    RotaryOptions rotary{.base = 100};
    double span = 0;

    void declare(Keys& keys) {
      rotary.declare(keys);
      keys.at("base").help = "RoPE's theta, for each axis; Swin's presets use 50";
      keys.add("span", span,
               "Rescale row and column coordinates to [0, span); 0 uses patch indices")
          .at_least(0);
    }
  };

  RopeAxial(const Options& options, const EncodingSetup& setup)
      : GridRotary(options.rotary, setup), span_(options.span) {
    if (span_ > 0 && !image_grid(setup.shape.layout))
      setup.refuse("span", "has an effect on single images only");
  }

  bool reads_input() const override { return false; }

 private:
  at::Tensor angles(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    return tokens.cached(this, [&] {
      at::Tensor frequencies = axial_frequencies().unsqueeze(1);
      if (const auto grid = attention_grid(tokens.layout()); grid && span_ > 0)
        frequencies = frequencies * span_ / at::tensor({grid->columns, grid->rows}).view({2, 1, 1});
      return angles_of(to_device(frequencies, tokens.device()), tokens);
    });
  }

  double span_;
};

const EncodingRegistration<RopeAxial> registration(
    "rope_axial", "RoPE with half of the pairs for columns and half for rows");

}  // namespace
}  // namespace phasor
