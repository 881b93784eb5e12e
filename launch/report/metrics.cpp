#include "launch/report/metrics.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

namespace phasor {
namespace {

struct Kind {
  std::string_view name;
  const char* title;
  const char* section;  ///< A path within `eval`.
  const char* field;
  const char* basis;
  bool has_size;
  bool lower_is_better;
  bool is_headline;
};

constexpr std::array<Kind, 9> kKinds{{
    {"perplexity", "Perplexity", "lengths", "perplexity", "tokens", true, true, true},
    {"loss", "Loss", "lengths", "loss", "tokens", true, true, false},
    {"passkey", "Passkey", "passkey", "accuracy", "trials", true, false, true},
    {"choice_accuracy", "Choices", "choices", "accuracy", "fingerprint", false, false, false},
    {"choice_accuracy_per_token", "Choices, per token", "choices", "accuracy_per_token",
     "fingerprint", false, false, true},
    {"choice_accuracy_per_byte", "Choices, per byte", "choices", "accuracy_per_byte", "fingerprint",
     false, false, false},
    {"top1", "Top-1", "resolutions", "top1", "images", true, false, true},
    {"top5", "Top-5", "resolutions", "top5", "images", true, false, false},
    {"averaged_top1", "Top-1, averaged weights", "averaged/resolutions", "top1", "images", true,
     false, true},
}};

}  // namespace

std::string Metric::name() const { return std::string(kKinds.at(kind).name); }
std::string Metric::id() const { return size ? fmt::format("{}@{}", name(), *size) : name(); }
bool Metric::lower_is_better() const { return kKinds.at(kind).lower_is_better; }
bool Metric::is_headline() const { return kKinds.at(kind).is_headline; }

std::string Metric::title() const {
  return size ? fmt::format("{} at {}", kKinds.at(kind).title, *size) : kKinds.at(kind).title;
}

std::optional<Metric> parse_metric(const std::string& id) {
  int64_t size = 0;
  std::from_chars(id.data() + id.find('@') + 1, id.data() + id.size(), size);
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    const Metric metric{kind, kKinds.at(kind).has_size ? std::optional(size) : std::nullopt};
    if (metric.id() == id && metric.size.value_or(1) > 0) return metric;
  }
  return std::nullopt;
}

std::vector<std::string> metric_patterns() {
  std::vector<std::string> patterns;
  patterns.reserve(kKinds.size());
  for (const Kind& kind : kKinds)
    patterns.push_back(fmt::format("{}{}", kind.name,
                                   !kind.has_size                                    ? ""
                                   : std::string_view(kind.field).starts_with("top") ? ".RESOLUTION"
                                                                                     : ".LENGTH"));
  return patterns;
}

std::map<Metric, Figure> figures_of(const Json& eval) {
  std::map<Metric, Figure> figures;
  for (const Kind& kind : kKinds) {
    const Json::json_pointer section(fmt::format("/{}", kind.section));
    if (!eval.contains(section)) continue;
    const auto add = [&](const std::string& id, const Json& score) {
      const auto metric = parse_metric(id);
      if (!metric || !score.contains(kind.field) || !score[kind.field].is_number()) return;
      figures[*metric] = {score[kind.field], score.value(kind.basis, Json()).dump()};
    };
    if (!kind.has_size) {
      add(std::string(kind.name), eval[section]);
      continue;
    }
    for (const auto& [size, score] : eval[section].items())
      add(fmt::format("{}@{}", kind.name, size), score);
  }
  return figures;
}

}  // namespace phasor
