// The fixed table of Vaswani et al. 2017 (arXiv 1706.03762): at position p, channel 2i holds
// sin(p / base^(2i / width)), and channel 2i + 1 the cosine. In an image, the first half of the
// channels is such a table of the column, and the second half one of the row.

#include <ATen/ATen.h>

#include "encodings/core/registry.h"
#include "encodings/core/text_only.h"
#include "platform/attention/grid.h"

namespace phasor {
namespace {

class Sinusoidal final : public Encoding {
 public:
  struct Options {
    double base = 10000;
    double scale = 1;

    void declare(Keys& keys) {
      keys.add("base", base,
               "Channels 2i and 2i + 1 are the sine and cosine of position / base^(2i / width)")
          .above(1);
      keys.add("scale", scale, "Factor on the table before it is added to the embeddings").above(0);
    }
  };

  Sinusoidal(const Options& options, const EncodingSetup& /*setup*/) : options_(options) {}

  std::optional<std::string> refuses(const Layout& layout) const override {
    return image_grid(layout) ? std::nullopt : refuse_unless_sequence("sinusoidal", layout);
  }

  Claims claims() const override { return {.preserves_norms = true}; }

  at::Tensor embed(const at::Tensor& embeddings, Pass& pass) const override {
    const Tokens& tokens = pass.tokens;
    const int64_t width = embeddings.size(2);
    return embeddings + tokens.cached(this, [&] {
      const at::Tensor table =
          image_grid(tokens.layout())
              ? at::cat({waves(tokens.coordinates().select(2, 2), width / 2),
                         waves(tokens.coordinates().select(2, 1), width - (width / 2))},
                        2) *
                    tokens.is(TokenKind::Image).unsqueeze(2)
              : waves(tokens.only_new(tokens.positions()), width);
      return (table * options_.scale).to(at::kFloat);
    });
  }

 private:
  at::Tensor waves(const at::Tensor& positions, int64_t width) const {
    const at::Tensor even = at::arange(0, width, 2, positions.options().dtype(at::kDouble));
    const at::Tensor angles = positions.unsqueeze(2) / at::pow(options_.base, even / width);
    return at::stack({angles.sin(), angles.cos()}, 3).flatten(2).slice(2, 0, width);
  }

  Options options_;
};

const EncodingRegistration<Sinusoidal> registration(
    "sinusoidal", "A fixed table of sines and cosines added to the embeddings");

}  // namespace
}  // namespace phasor
