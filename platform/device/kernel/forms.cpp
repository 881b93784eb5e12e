#include "platform/device/kernel/forms.h"

#include <bitset>

namespace phasor::ops {
namespace {

std::bitset<kOpNames.size()>& references() {
  static std::bitset<kOpNames.size()> in_use;
  return in_use;
}

}  // namespace

bool is_fused(Op op) { return !references().test(static_cast<size_t>(op)); }
void set_fused(Op op, bool fused) { references().set(static_cast<size_t>(op), !fused); }
void set_all_fused(bool fused) { fused ? references().reset() : references().set(); }

}  // namespace phasor::ops
