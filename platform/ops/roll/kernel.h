#pragma once

#include "platform/device/kernel/heads.h"

namespace phasor::ops {

inline constexpr int kMaxRolledChannels = 256;

struct RollArguments {
  struct Side {
    Heads input, output;  // which may be the same
  };
  Side query, key;
  Side value;    ///< Copied, if its input has data.
  Heads shifts;  ///< int64, with a ring in place of a head.
  Element element;
  int64_t rows;  ///< Tokens of the whole batch.
  int tokens, heads, key_heads, head_dim, ring;
  bool back;

  /// The channel of a ring from which its channel 0 comes.
  PHASOR_SHARED int source(int64_t batch, int64_t token, int number) const {
    const auto shift = static_cast<int>(*shifts.at<int64_t>(batch, token, number) % ring);
    return (ring + (back ? shift : -shift)) % ring;
  }
};

void run_cpu(const RollArguments& args);
void run_cuda(const RollArguments& args, void* stream);

}  // namespace phasor::ops
