#pragma once

#include <optional>
#include <string>
#include <vector>

#include "platform/core/json.h"

namespace phasor {

/// Renders a chat template as transformers does, once with each object of `variables`, in the
/// sandbox of the jinja2 that `python3` has. None where it calls `raise_exception`. Any other
/// failure, and more than 10 s, 1 GiB or 65,536 characters, is a UserError that starts with
/// `origin`.
std::vector<std::optional<std::string>> render_jinja(const std::string& text, const Json& variables,
                                                     const std::string& origin);

}  // namespace phasor
