// Multiplexed RollPE (van de Geijn, Paliwal, Lüddecke and Ecker 2025, arXiv 2511.11668), with
// Phasor's choice of details: q = sum over v = 1..n of roll(q_v, v * position) / sqrt(n), and k
// alike. The first projection is the model's own.
#include "encodings/core/registry.h"
#include "encodings/roll/roll_encoding.h"
#include "platform/ops/roll/roll.h"

namespace phasor {
namespace {

class RollpeMultiplexed final : public RollEncoding {
 public:
  struct Options {
    int64_t waves = 2;
    RollOptions roll;

    void declare(Keys& keys) {
      keys.add("waves", waves, "Number of query and key projections to sum; 1 equals rollpe")
          .between(1, 16);
      roll.declare(keys);
    }
  };

  RollpeMultiplexed(const Options& options, const EncodingSetup& setup)
      : RollEncoding(options.roll, setup), waves_(options.waves) {
    const int64_t outputs = (setup.shape.heads + setup.shape.key_heads) * setup.shape.head_dim;
    for (const int64_t layer : setup.layers) {
      for (int64_t wave = 2; wave <= waves_; ++wave) {
        const std::string name = fmt::format("{}.wave{}", layer, wave);
        projections_[{layer, wave}] = {
            &setup.add_parameter(
                {name + ".weight", {outputs, setup.shape.width}, normal(0.02), /*decays=*/true}),
            &setup.add_parameter({name + ".bias", {outputs}})};
      }
    }
  }

  Claims claims() const override {
    return {.preserves_norms = waves_ == 1, .relative = waves_ == 1};
  }

 private:
  struct Projection {
    const Parameter* weight;
    const Parameter* bias;
  };

  QueryKey encode(const QueryKey& projected, const Site& site) const override {
    QueryKey sum = ops::roll(projected, places(site.pass.tokens));
    const at::ScalarType precision = site.input.scalar_type();
    for (int64_t wave = 2; wave <= waves_; ++wave) {
      const auto& [weight, bias] = projections_.at({site.layer, wave});
      const auto parts =
          at::linear(site.input, weight->use().to(precision), bias->use().to(precision))
              .unflatten(2, {-1, projected.query.size(3)})
              .split_with_sizes({projected.query.size(2), projected.key.size(2)}, 2);
      const QueryKey own = ops::roll({parts[0], parts[1]}, places(site.pass.tokens) * wave);
      sum = {sum.query + own.query, sum.key + own.key};
    }
    return {sum.query / std::sqrt(waves_), sum.key / std::sqrt(waves_)};
  }

  int64_t waves_;
  std::map<std::pair<int64_t, int64_t>, Projection> projections_;  // by layer and wave
};

const EncodingRegistration<RollpeMultiplexed> registration(
    "rollpe_multiplexed", "A sum of projections that roll at different speeds");

}  // namespace
}  // namespace phasor
