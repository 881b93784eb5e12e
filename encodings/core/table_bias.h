#pragma once

#include "encodings/core/bias.h"
#include "platform/attention/kernel/attention.h"

namespace phasor {

/// The bias as a table over all offsets that the tokens have, with each token's code.
ops::TableBias as_table(const LogitBias& bias, const Tokens& tokens);

}  // namespace phasor
