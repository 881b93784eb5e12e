// NoPE: no positional encoding. A causal model can still infer positions from the number of tokens
// that it sees (Haviv et al. 2022, arXiv 2203.16634).

#include "encodings/core/registry.h"

namespace phasor {
namespace {

struct None final : Encoding {
  using Options = NoOptions;
  None(const Options& /*options*/, const EncodingSetup& /*setup*/) {}
  Claims claims() const override { return {.preserves_norms = true, .relative = true}; }
};

const EncodingRegistration<None> registration("none", "NoPE: no positional encoding");

}  // namespace
}  // namespace phasor
