#pragma once

#include "platform/config/keys.h"

namespace phasor {

/// The candidate that `word` is likely a misspelling of, or nothing.
std::string likely_meant(const std::string& word, const std::vector<std::string>& candidates);

/// What to add to the message about the unknown key `name`: "; the nearest is train.steps", or
/// nothing if no key is near. Keys are named after `prefix`.
std::string suggest_key(const std::string& name, const std::vector<Key>& declared,
                        const std::string& prefix = "");

}  // namespace phasor
