#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <set>

#include "encodings/check/checks.h"
#include "platform/check/check.h"

namespace phasor {
namespace {

using ops::relative_error;

// Relative to the output or to the input's gradient. Below it lies fp32's rounding, which is all
// that a change leaves if softmax cancels it.
constexpr double kSmallestEffect = 2e-5;

double effect_of(const EncodingChoice::Part& part, const Subject& subject, const Layout& layout) {
  const auto results = [&](std::vector<EncodingChoice::Part> parts) {
    const EncodingChoice choice{.parts = std::move(parts)};
    return TestModel({choice, subject.config, subject.shape, subject.device}, layout).backward();
  };
  const TestModel::Results with = results({part});
  const TestModel::Results without = results({});
  return std::max(relative_error(with.output, without.output),
                  relative_error(with.input_gradient, without.input_gradient));
}

}  // namespace

std::string check_effect(const Subject& subject, const std::vector<Layout>& layouts) {
  std::vector<std::string> found;
  for (const EncodingChoice::Part& part : subject.choice.parts) {
    if (part.name == "none") continue;
    double effect = 0;
    for (const Layout& layout : layouts) {
      effect = effect_of(part, subject, layout);
      if (effect > kSmallestEffect) break;
    }
    TORCH_CHECK(effect > kSmallestEffect, part.name, " changes nothing: it would train as none");
    found.push_back(fmt::format("{} differs from none by {:.1e}", part.name, effect));
  }
  return found.empty() ? "none is meant to change nothing"
                       : fmt::format("{}", fmt::join(found, ", "));
}

std::string check_parameters(const Subject& subject, const std::vector<Layout>& layouts) {
  std::set<std::string> reached;
  std::set<std::string> missed;
  for (const Layout& layout : layouts) {
    const TestModel model(subject, layout);
    for (const auto& [name, values] : model.parameters()) {
      if (!reached.contains(name)) missed.insert(name);
    }
    if (missed.empty()) continue;
    const auto scale = model.backward().input_gradient.abs().max().item<double>();
    for (const auto& [name, gradient] : model.gradients()) {
      if (gradient.abs().max().item<double>() > kSmallestEffect * scale && missed.erase(name) > 0)
        reached.insert(name);
    }
  }
  TORCH_CHECK(missed.empty(), fmt::format("no gradient reaches {}", fmt::join(missed, ", ")));
  return reached.empty() ? "it has none" : fmt::format("{} with a gradient", reached.size());
}

}  // namespace phasor
