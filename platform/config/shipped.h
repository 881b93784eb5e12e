#pragma once

#include "platform/config/settings.h"

/// The configs that come with the program, by names such as `imagenet/vit-small`.
namespace phasor {

/// Sorted.
std::vector<std::string> shipped_config_names();

std::optional<fs::path> shipped_config(const std::string& name);

/// A shipped config's paths to data and runs lead to the top of the source tree. This makes them
/// start from `folder`.
void move_shipped_paths(Settings& settings, const fs::path& folder);

/// The text of a shipped config, with its paths rewritten so that a copy works in any folder.
std::string shipped_config_text(const fs::path& file);

/// What to add to a message about a config that is neither a file nor shipped.
std::string shipped_config_hint(const std::string& name);

}  // namespace phasor
