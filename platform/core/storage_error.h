#pragma once

#include <functional>
#include <string_view>

#include "platform/core/files.h"

/// Separates permanent errors, such as a wrong path, from transient failures of the storage.
namespace phasor {

/// Throws "PATH: cannot ACTION: REASON". It is a UserError if errno `code` blames the path, as for
/// a missing or forbidden file, and otherwise a std::system_error, which makes the job worth
/// retrying.
[[noreturn]] void throw_storage_error(int code, const fs::path& path, std::string_view action);

/// Repeats a system call that returns -1 and sets errno, for about three seconds unless errno
/// blames the path, and then throws as above. Returns the call's result.
int64_t with_retries(const fs::path& path, std::string_view action,
                     const std::function<int64_t()>& call);

}  // namespace phasor
