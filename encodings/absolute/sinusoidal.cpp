// The fixed table of Vaswani et al. 2017 (arXiv 1706.03762): at position p, channel 2i holds
// sin(p / base^(2i / width)), and channel 2i + 1 the cosine.

#include <ATen/ATen.h>

#include "encodings/core/registry.h"
#include "encodings/core/text_only.h"

namespace phasor {
namespace {

class Sinusoidal final : public Encoding {
 public:
  struct Options {
    double base = 10000;
    double scale = 1;

    void declare(Keys& keys) {
      keys.add("base", base, "Sets the longest wavelength").above(1);
      keys.add("scale", scale, "Multiplies the table").above(0);
    }
  };

  Sinusoidal(const Options& options, const EncodingSetup& /*setup*/) : options_(options) {}

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_text("sinusoidal", layout);
  }

  Claims claims() const override { return {.preserves_norms = true}; }

  at::Tensor embed(const at::Tensor& embeddings, Pass& pass) const override {
    const Tokens& tokens = pass.tokens;
    const int64_t width = embeddings.size(2);
    return embeddings + tokens.cached(this, [&] {
      const at::Tensor even = at::arange(0, width, 2, embeddings.options().dtype(at::kDouble));
      const at::Tensor angles =
          tokens.only_new(tokens.positions()).unsqueeze(2) / at::pow(options_.base, even / width);
      const at::Tensor table = at::stack({angles.sin(), angles.cos()}, 3).flatten(2);
      return (table.slice(2, 0, width) * options_.scale).to(at::kFloat);
    });
  }

 private:
  Options options_;
};

const EncodingRegistration<Sinusoidal> registration(
    "sinusoidal", "A fixed table of waves added to the embeddings");

}  // namespace
}  // namespace phasor
