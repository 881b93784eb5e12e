#pragma once

#include <string>
#include <string_view>

#include "platform/core/files.h"

/// Names of files as other systems spell them.
namespace phasor {

/// With its accents composed, which macOS stores apart. Other bytes than UTF-8 stay as they are.
std::string composed_name(std::string_view name);

/// The file that an annotation means by `name`: it may have Windows' backslashes, or accents in
/// another form than the disk's. A name without either is not looked up.
fs::path file_named(const fs::path& folder, const std::string& name);

/// To follow "no such file": a remark, if one is there with its name or ending in another case.
std::string letter_case_remark(const fs::path& missing);

}  // namespace phasor
