#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace phasor::test {

/// Megatron's .idx for sequences of these lengths. `documents` has each one's first sequence, and
/// then the number of sequences.
std::string megatron_index(const std::vector<int32_t>& lengths,
                           const std::vector<int64_t>& documents, char type = 8, int64_t width = 2);

/// An Arrow IPC stream with one column, in batches of two rows. An empty document is a null.
std::string arrow_stream(const std::vector<std::string>& documents,
                         const std::string& column = "text");

}  // namespace phasor::test
