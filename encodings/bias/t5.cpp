// The relative position bias of T5 (Raffel et al. 2020, arXiv 1910.10683): each head adds a trained
// number for the bucket of the distance, from one table for all layers. Half of the buckets hold
// one distance each, and the others grow logarithmically. Phasor adds the factor `scale`.

#include <ATen/ATen.h>

#include <cmath>

#include "encodings/core/registry.h"
#include "platform/device/transfer.h"

namespace phasor {
namespace {

class T5 final : public Encoding {
 public:
  struct Options {
    int64_t buckets = 32;
    int64_t max_distance = 128;
    double scale = 16;

    void declare(Keys& keys) {
      keys.add("buckets", buckets, "Rows of the table; on images, each direction has half of them")
          .between(4, 1 << 16);
      keys.add("max_distance", max_distance, "The distance at which the buckets stop growing")
          .between(3, 1 << 20);
      keys.add("scale", scale,
               "Factor on the stored table, which multiplies its learning rate; T5's is 1")
          .above(0);
    }
  };

  T5(const Options& options, const EncodingSetup& setup)
      : options_(options),
        causal_(setup.shape.causal),
        per_side_(causal_ ? options.buckets : options.buckets / 2),
        table_(setup.add_parameter({"table",
                                    {options.buckets, setup.shape.heads},
                                    normal(1 / (options.scale * std::sqrt(setup.shape.width)))})) {
    if (options.max_distance <= per_side_ / 2) {
      setup.refuse("max_distance",
                   fmt::format("must be above {}, the number of buckets that hold one distance",
                               per_side_ / 2));
    }
  }

  bool reads_input() const override { return false; }
  Claims claims() const override { return {.preserves_norms = true, .relative = true}; }

  LogitBias bias(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const at::Tensor buckets = tokens.cached(this, [&] {
      const int64_t reach = std::min(options_.max_distance, tokens.layout().extent());
      return to_device(buckets_of(at::arange(causal_ ? 0 : -reach, reach + 1)), tokens.device());
    });
    return {.rule = causal_ ? IndexRule::Distance : IndexRule::Offset,
            .table = options_.scale * at::embedding(table_.use(), buckets).t()};
  }

 private:
  /// An offset is the query's position minus the key's. Later keys take the upper buckets.
  at::Tensor buckets_of(const at::Tensor& offset) const {
    const int64_t exact = per_side_ / 2;
    const at::Tensor distance = offset.abs();
    const at::Tensor share =
        (distance.clamp_min(exact).to(at::kDouble) / exact).log() /
        std::log(static_cast<double>(options_.max_distance) / static_cast<double>(exact));
    // A distance on the border of two buckets belongs to the upper one, whatever the rounding.
    const at::Tensor further = ((share * (per_side_ - exact)) + 1e-9).to(at::kLong);
    return (distance.clamp_max(exact) + further).clamp_max(per_side_ - 1) +
           ((offset < 0) * per_side_);
  }

  Options options_;
  bool causal_;
  int64_t per_side_;
  const Parameter& table_;
};

const EncodingRegistration<T5> registration("t5",
                                            "A trained bias per head for each bucket of distances");

}  // namespace
}  // namespace phasor
