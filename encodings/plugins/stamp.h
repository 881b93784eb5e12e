#pragma once

#include <torch/version.h>

#include "phasor_interface.h"

#define PHASOR_STAMP_LABEL "Phasor plug-in for "

/// The ABI that a plug-in must match.
#define PHASOR_INTERFACE           \
  "interface " PHASOR_HEADERS_HASH \
  " and LibTorch " C10_STRINGIZE(TORCH_VERSION_MAJOR) "." C10_STRINGIZE(TORCH_VERSION_MINOR)
