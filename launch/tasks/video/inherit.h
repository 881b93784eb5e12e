#pragma once

#include "platform/config/config.h"

namespace phasor {

/// The sizes, the chat format and the encodings' options of the models that a video run starts
/// from, as defaults for its own keys. A model that is not there gives none.
Settings inherit_video_settings(Config& config, const std::vector<fs::path>& checkpoints);

/// Warns of the keys that were set to something else than those models have, and refuses other
/// heads.
void check_inherited_settings(const Config& config);

}  // namespace phasor
