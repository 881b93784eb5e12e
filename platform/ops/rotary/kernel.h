#pragma once

#include "platform/device/kernel/heads.h"
#include "platform/device/kernel/math.h"

namespace phasor::ops {

/// The heads that a kernel rotates. Backward rotates the gradients by the opposite angles.
struct RotatedHeads {
  struct Side {
    Heads input, output;
    Heads rotated;  ///< The forward pass's output, when the angles want a gradient.
  };
  Side query, key;
  Side value;  ///< Copied, if its input has data.
  Element element;
  uint32_t batch, tokens, key_heads, group, head_dim, pairs;
  bool halves;

  PHASOR_SHARED uint32_t packs(int n) const { return head_dim / 2 / n; }
  bool splits_into(uint32_t n) const { return pairs % n == 0 && head_dim % (2 * n) == 0; }
};

struct RotaryArguments {
  RotatedHeads heads;
  Heads angles;
  Heads angle_gradient;    ///< By group of rows and key head; no data unless wanted.
  uint32_t rows_together;  ///< So many rows share their sines and cosines.
  float direction, magnitude;

  PHASOR_SHARED uint32_t row_groups() const {
    return (heads.batch + rows_together - 1) / rows_together;
  }
  PHASOR_SHARED uint32_t end_of(uint32_t group) const {
    return (group + 1) * rows_together < heads.batch ? (group + 1) * rows_together : heads.batch;
  }
};

void run_cpu(const RotaryArguments& args);
void run_cuda(const RotaryArguments& args, void* stream);

/// Some pairs, from `first`, of one key head and of its group of query heads.
struct RotaryPlace {
  int64_t batch, token, head, first;
};

}  // namespace phasor::ops
