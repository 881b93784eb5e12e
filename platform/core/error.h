#pragma once

#include <c10/util/Exception.h>
#include <fmt/format.h>
#include <fmt/std.h>

#include <exception>
#include <functional>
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

/// An exception in a user's Python. Its message ends with the traceback.
class PythonError : public UserError {
 public:
  using UserError::UserError;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw UserError(fmt::format(format, std::forward<Args>(args)...));
}

/// What `work` throws; null if nothing.
inline std::exception_ptr failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    return std::current_exception();
  }
  return nullptr;
}

/// What an exception says, without the stack trace that LibTorch adds.
inline std::string message_of(const std::exception& error) {
  const auto* torch = dynamic_cast<const c10::Error*>(&error);
  return torch != nullptr ? torch->what_without_backtrace() : error.what();
}

}  // namespace phasor
