#pragma once

#include <catch2/catch_test_macros.hpp>

#include "platform/config/settings.h"
#include "tests/e2e/job.h"

namespace phasor::test {

/// Checks that two evaluations have the same fields and texts, and numbers within `tolerance`,
/// which is relative above 1.
inline void check_same_scores(const Json& found, const Json& expected, double tolerance) {
  const Json flat = found.flatten();
  REQUIRE(flat.size() == expected.flatten().size());
  Json differing;
  for (const Json all = expected.flatten(); const auto& [path, value] : all.items()) {
    const Json& own = flat.at(path);
    const bool is_near = value.is_number() && own.is_number() &&
                         std::abs(own.get<double>() - value.get<double>()) <=
                             tolerance * std::max(1.0, std::abs(value.get<double>()));
    if (!is_near && own != value) differing[path] = {own, value};
  }
  CHECK(differing.dump() == "null");
}

/// Variants of a small run, trained on one rank, for other layouts to follow. Each layout trains
/// them all in one launch, as a sweep.
class OneRankRuns {
 public:
  OneRankRuns(const SmallRun& small, std::vector<Arguments> variants, Arguments common = {})
      : small_(small), variants_(std::move(variants)), common_(std::move(common)) {
    phasor_output(sweep("one", {}, 1));
  }

  /// Returns the arguments that train the variants on `ranks`, into `out`.
  Arguments sweep(const std::string& out, const Arguments& layout, int ranks) const {
    std::string toml = fmt::format(
        "extends = 'small.toml'\ntrain.timeout_seconds = 120\nsweep.ranks_per_run = {}\n", ranks);
    for (size_t i = 0; i < variants_.size(); ++i) {
      toml += fmt::format("[[sweep.variant]]\nname = 'v{}'\n", i);
      for (const auto& [key, own] : parse_overrides(joined(joined(common_, variants_[i]), layout)))
        toml += fmt::format("{} = {}\n", key, to_toml(own.value));
    }
    return {"sweep", small_.write(out + ".toml", toml), "--out", small_ / out};
  }

  /// Compares every loss and the last evaluation of the runs in `out`.
  void compare(const std::string& out, double tolerance, double of_scores = 1e-4) const {
    for (size_t i = 0; i < variants_.size(); ++i) {
      CAPTURE(variants_[i]);
      const std::string own = fmt::format("{}/v{}", out, i);
      const std::string one = fmt::format("one/v{}", i);
      CHECK(largest_gap(small_.losses(own), small_.losses(one)) <= tolerance);
      check_same_scores(small_.results(own).value("eval", Json()),
                        small_.results(one).value("eval", Json()), tolerance > 0 ? of_scores : 0);
    }
  }

  void check_followed_by(const Arguments& layout, int ranks, double tolerance = 1e-5) {
    CAPTURE(layout, ranks);
    const std::string out = fmt::format("layout{}", ++layouts_);
    phasor_output(sweep(out, layout, ranks), ranks);
    compare(out, tolerance);
  }

 private:
  const SmallRun& small_;
  std::vector<Arguments> variants_;
  Arguments common_;
  int layouts_ = 0;
};

inline const std::string kShardWeights = "train.shard=weights";

/// All ways of using four ranks that shard the weights or split the samples.
inline const std::vector<Arguments> kLayoutsOfFour{
    {kShardWeights},
    {kShardWeights, "train.shard_ranks=2"},
    {"train.context_ranks=4"},
    {"train.context_ranks=2", "train.shard=optimizer", "train.shard_ranks=2"},
    {"train.context_ranks=4", "train.shard=gradients", "train.recompute=true"},
    {"train.context_ranks=2", kShardWeights, "train.recompute=true"}};

}  // namespace phasor::test
