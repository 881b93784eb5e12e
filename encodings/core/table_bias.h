#pragma once

#include "encodings/core/bias.h"
#include "platform/attention/kernel/attention.h"

namespace phasor {

/// The bias in the fused kernels' form: table[head, query_code - key_code].
ops::TableBias as_table(const LogitBias& bias, const Tokens& tokens);

}  // namespace phasor
