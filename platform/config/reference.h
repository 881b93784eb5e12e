#pragma once

#include <string>
#include <vector>

#include "platform/config/keys.h"

namespace phasor {

/// The keys as indented lines, for `--help`.
std::string keys_as_text(const std::vector<Key>& keys);

/// The keys as a Markdown table, for the docs.
std::string keys_as_markdown(const std::vector<Key>& keys);

}  // namespace phasor
