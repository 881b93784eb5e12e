// CARoPE (Veisi, Fartoot and Amirzadeh 2025, arXiv 2507.23083): each token and head has a ratio f =
// 1 / (softplus(x W + b) + 1), and pair j of token m rotates by the sum over s <= m of f^j. Phasor
// adds the bias: with W = 0 and softplus(b) = base^(1 / pairs) - 1, it starts as RoPE.

#include <ATen/ATen.h>

#include "encodings/core/text_only.h"
#include "encodings/rotary/rotary_encoding.h"
#include "platform/ops/gated_rotary/gated_rotary.h"
#include "platform/ops/linear/linear.h"
#include "platform/ops/phases/phases.h"

namespace phasor {
namespace {

class Carope final : public RotaryEncoding {
 public:
  struct Options {
    RotaryOptions rotary;
    std::string input = "layer";

    void declare(Keys& keys) {
      rotary.declare(keys);
      keys.at("base").help =
          "RoPE theta that the gates are initialised to; no effect on loaded weights";
      keys.at("base").initialises = true;
      keys.add("input", input,
               "Input of the gates: each layer's normalised input, or the token embedding")
          .one_of({"layer", "embedding"});
    }
  };

  Carope(const Options& options, const EncodingSetup& setup)
      : RotaryEncoding(options.rotary, setup), reads_embedding_(options.input == "embedding") {
    const double softplus = std::pow(options.rotary.base, 1 / static_cast<double>(pairs())) - 1;
    const double bias = softplus + std::log(-std::expm1(-softplus));
    const int64_t heads = setup.shape.key_heads;
    for (const int64_t layer : setup.layers) {
      gates_[layer] = {
          &setup.add_parameter({fmt::format("{}.weight", layer), {heads, setup.shape.width}}),
          &setup.add_parameter({fmt::format("{}.bias", layer), {heads}, constant(bias)})};
    }
  }

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_sequence("carope", layout);
  }

  std::optional<ops::QueryKeyValue> transform_in_place(const ops::Projection& projection,
                                                       const Site& site) const override {
    if (site.pass.tokens.layout().has(TokenKind::Class)) return {};
    return ops::rotate_by_gates(projection, gates_at(site), pairs(), pairing());
  }

 private:
  struct Gate {
    const Parameter* weight;
    const Parameter* bias;
  };

  ops::Gates gates_at(const Site& site) const {
    const Tokens& tokens = site.pass.tokens;
    const Gate& gate = gates_.at(site.layer);
    const at::Tensor x = reads_embedding_ ? site.pass.embeddings : site.input;
    at::Tensor counted;
    if (tokens.layout().has(TokenKind::Padding)) {
      counted = tokens.only_new(tokens.is(TokenKind::Padding)).logical_not();
    }
    return {ops::precise_linear(x, *gate.weight), gate.bias, counted};
  }

  // Packed samples need no fresh sum: scores depend only on differences of phases.
  at::Tensor angles(const Site& site) const override {
    const ops::Gates gates = gates_at(site);
    at::Tensor phases = ops::power_phases(gates.ratios(), gates.counted, pairs());
    if (site.pass.state == nullptr) return phases;

    at::Tensor& past = site.pass.state->slot(this, site.layer);  // float64
    const at::Tensor total = past.defined() ? past + phases : phases.to(at::kDouble);
    past = total.slice(1, -1);
    return ops::wrap_angles(total);
  }

  bool reads_embedding_;
  std::map<int64_t, Gate> gates_;
};

const EncodingRegistration<Carope> registration(
    "carope", "RoPE whose frequencies each token and head choose from the context");

}  // namespace
}  // namespace phasor
