#pragma once

#include <c10/util/Exception.h>

#include <string>

namespace phasor {

/// What an exception says, without the stack trace that LibTorch adds.
inline std::string message_of(const std::exception& error) {
  const auto* torch = dynamic_cast<const c10::Error*>(&error);
  return torch != nullptr ? torch->what_without_backtrace() : error.what();
}

}  // namespace phasor
