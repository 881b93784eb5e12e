// ALiBi (Press, Smith and Lewis 2022, arXiv 2108.12409): each head subtracts its slope times the
// distance from the logits. With n heads, a power of two, head h from 1 has slope 2^(-8h / n).
// Further heads take the odd-numbered slopes of 2n heads. In a single image the distance is
// Euclidean, and class tokens get no bias (2D ALiBi; Fuller et al. 2023, arXiv 2311.00566).

#include <ATen/ATen.h>

#include <bit>

#include "encodings/core/idle_options.h"
#include "encodings/core/registry.h"
#include "encodings/image/patches.h"
#include "platform/device/transfer.h"

namespace phasor {
namespace {

class Alibi final : public Encoding {
 public:
  struct Options {
    std::string distance = "euclidean";

    void declare(Keys& keys) {
      keys.add("distance", distance,
               "In a single image: between patch centres, or along the patches row by row")
          .one_of({"euclidean", "raster"});
    }
  };

  Alibi(const Options& options, const EncodingSetup& setup)
      : heads_(setup.shape.heads), is_euclidean_(options.distance == "euclidean") {
    options_only_if<Options>(setup, {"distance"}, "single images",
                             image_grid(setup.shape.layout).has_value());
  }

  bool reads_input() const override { return false; }
  Claims claims() const override { return {.preserves_norms = true, .relative = true}; }

  LogitBias bias(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const auto constant = [&](const auto& compute) {
      return tokens.cached(this,
                           [&] { return to_device(compute().to(at::kFloat), tokens.device()); });
    };
    const std::optional<Extent> grid = attention_grid(tokens.layout());
    if (!grid || !is_euclidean_)
      return {.rule = IndexRule::Distance, .slopes = constant([&] { return -slopes(); })};
    const auto table = [&] { return -slopes().view({-1, 1, 1}) * grid_offsets(*grid).norm(2, 2); };
    return {.rule = IndexRule::GridOffset, .table = constant(table)};
  }

 private:
  at::Tensor slopes() const {
    const auto n = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads_)));
    const at::Tensor h = at::arange(1, heads_ + 1, at::kDouble);
    return at::exp2(-8 * at::where(h <= n, h, h - n - 0.5) / n);
  }

  int64_t heads_;
  bool is_euclidean_;
};

const EncodingRegistration<Alibi> registration(
    "alibi", "A fixed slope per head times distance, subtracted from the logits");

}  // namespace
}  // namespace phasor
