#include "launch/trainer/task/metrics.h"

namespace phasor {
namespace {

std::vector<MetricKind> text_metrics() {
  return {
      {"perplexity", "Perplexity", "lengths", "perplexity", {"tokens"}, "LENGTH", true},
      {"loss", "Loss", "lengths", "loss", {"tokens"}, "LENGTH", true, false},
      {"passkey", "Passkey", "passkey", "accuracy", {"trials"}, "LENGTH"},
      {"choice_accuracy", "Choices", "choices", "accuracy", {"fingerprint"}, nullptr, false, false},
      {"choice_accuracy_per_token",
       "Choices, per token",
       "choices",
       "accuracy_per_token",
       {"fingerprint"}},
      {"choice_accuracy_per_byte",
       "Choices, per byte",
       "choices",
       "accuracy_per_byte",
       {"fingerprint"},
       nullptr,
       false,
       false},
  };
}

const MetricsRegistration registration({10, text_metrics});

}  // namespace
}  // namespace phasor
