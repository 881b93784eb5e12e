#pragma once

#include <fmt/format.h>
#include <fmt/std.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace phasor {

/// A mistake that the user can fix. Its message names the file, the key or record, what was
/// expected and what was found. The program prints it once for the job and exits with status 2.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw UserError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace phasor
