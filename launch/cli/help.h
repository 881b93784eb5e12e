#pragma once

#include "platform/config/keys.h"

/// Help as plain text of at most 80 columns.
namespace phasor {

/// `text` wrapped between `column` and the right margin, beside `term` or, if that is long, below.
std::string wrapped(std::string term, std::string_view text, size_t column);

/// `name = default`.
std::string key_heading(const Key& key);
std::string keys_as_text(const std::vector<Key>& keys);

/// For one of `commands()`.
std::string command_help(const std::string& name);

}  // namespace phasor
