// Attention that sharpens with the length. A query that sees n keys, in a model trained at length
// L, is multiplied by
//   logn    1 + c ln max(1, n / L). With c = 1 / ln L this is Su's max(1, ln n / ln L), and with a
//           fitted c it is DroPE's factor.
//   llama4  1 + c ln(1 + floor(n / L)), as in the layers of Llama 4 that have no RoPE.
//   ssmax   s ln n, with s trained: scalable softmax (Nakanishi 2025, arXiv 2501.19399).

#include <ATen/ATen.h>

#include "encodings/core/registry.h"
#include "encodings/core/text_only.h"
#include "encodings/rotary/training_length.h"

namespace phasor {
namespace {

/// float64 [rows, new tokens]: the keys that each query sees. Positions may skip, so they are not
/// that count.
at::Tensor keys_seen(const Tokens& tokens) {
  const at::Tensor is_real = tokens.is(TokenKind::Padding).logical_not().to(at::kLong);
  const at::Tensor in_row = is_real.cumsum(1);
  const at::Tensor samples = tokens.samples().contiguous();
  const at::Tensor before_sample = (in_row - is_real).gather(1, at::searchsorted(samples, samples));
  return tokens.only_new(in_row - before_sample).clamp_min(1).to(at::kDouble);
}

class LogN final : public Encoding {
 public:
  struct Options {
    std::string form = "logn";
    std::optional<double> coefficient;
    TrainingLength length;

    void declare(Keys& keys) {
      keys.add("form", form, "Log-n scaling, Llama 4's temperature, or scalable softmax (trained)")
          .one_of({"logn", "llama4", "ssmax"});
      keys.add("coefficient", coefficient,
               "c, or the initial s; defaults to 1 / ln L, 0.1 and 1 for the three forms")
          .above(0);
      length.declare(keys).only_if(R"(form = "logn" or "llama4")",
                                   [this] { return form != "ssmax"; });
    }
  };

  LogN(const Options& options, const EncodingSetup& setup)
      : options_(options), channels_(setup.shape.heads * setup.shape.head_dim) {
    if (options.form != "ssmax") return;
    for (const int64_t layer : setup.layers) {
      scales_[layer] = &setup.add_parameter({fmt::format("{}.scale", layer),
                                             {setup.shape.heads},
                                             constant(options.coefficient.value_or(1))});
    }
  }

  bool reads_input() const override { return false; }

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_sequence("logn", layout);
  }

  int64_t activations_per_token() const override { return channels_; }

  QueryKey transform(const QueryKey& projected, const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    at::Tensor factors = tokens.cached(this, [&] {  // [rows, tokens, 1, 1]
      return factor_for(keys_seen(tokens)).to(at::kFloat).unsqueeze(2).unsqueeze(3);
    });
    if (!scales_.empty()) factors = factors * scales_.at(site.layer)->use().unsqueeze(1);
    return {(projected.query * factors).to(projected.query.dtype()), projected.key};
  }

 private:
  at::Tensor factor_for(const at::Tensor& n) const {
    const auto length = static_cast<double>(options_.length.tokens());
    if (options_.form == "ssmax") return n.log();
    if (options_.form == "llama4")
      return 1 + (options_.coefficient.value_or(0.1) * n.div(length, "floor").log1p());
    const double coefficient = options_.coefficient.value_or(1 / std::log(length));
    return 1 + (coefficient * (n / length).clamp_min(1).log());
  }

  Options options_;
  int64_t channels_;
  std::map<int64_t, const Parameter*> scales_;
};

const EncodingRegistration<LogN> registration(
    "logn", "Scales each query by the log of its number of keys: log-n, or scalable softmax");

}  // namespace
}  // namespace phasor
