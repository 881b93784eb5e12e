#pragma once

#include <cstdint>

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct SyntheticOptions {
  fs::path out;
  uint64_t seed = 0;
  /// For training. Validation gets one more for every 50, rounded up.
  int64_t documents = 4000;
};

/// Writes byte text in which each random word is followed by its copy:
/// `kdbp=kdbp amcc=amcc `. Only position tells which letter to copy next. Collective.
void prepare_synthetic(const SyntheticOptions& options, const Communicator& world = {});

}  // namespace phasor
