#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "platform/core/random.h"

namespace phasor {

/// Makes a parameter's initial values, as a CPU tensor. The key depends on the seed and its name.
using Initializer = std::function<at::Tensor(at::IntArrayRef shape, RandomKey key)>;

Initializer constant(double value);
Initializer normal(double deviation);
/// Within [-bound, bound].
Initializer uniform(double bound);

/// Standard normal fp32 values on the CPU. They do not depend on the number of threads.
at::Tensor random_normal(at::IntArrayRef shape, RandomKey key);

}  // namespace phasor
