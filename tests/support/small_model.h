#pragma once

#include <string>
#include <vector>

#include "launch/trainer/config/run_config.h"
#include "models/language/language_model.h"

namespace phasor::test {

/// A GPT-2 of two layers, two heads of size 16 and 40 tokens, trained at length 24.
struct SmallModel {
  static constexpr int64_t kVocabulary = 40;
  static constexpr int64_t kLength = 24;

  /// `assignments` are as for `--set`.
  explicit SmallModel(const std::vector<std::string>& assignments, at::Device device = at::kCPU,
                      at::ScalarType precision = at::kFloat);

  /// Adds noise to the parameters whose names start with `prefix`. Fresh weights are so small that
  /// attention hardly matters.
  void shake(double deviation = 0.2, const std::string& prefix = "");

  /// Takes `ids` on any device.
  at::Tensor logits(const at::Tensor& ids, const Layout& layout) const;
  at::Tensor logits(const at::Tensor& ids) const { return logits(ids, Layout::text(ids.size(1))); }

  RunConfig config;
  LanguageModel model;
};

at::Tensor random_ids(int64_t batch, int64_t tokens, uint64_t seed = 0);

/// The name of each encoding for text, and some that are composed or limited to a layer, as
/// `--set`s.
std::vector<std::vector<std::string>> encoding_settings();

}  // namespace phasor::test
