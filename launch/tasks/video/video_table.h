#pragma once

#include "platform/core/json.h"

namespace phasor {

/// An evaluation of the video task, as lines for people. Its detail is each benchmark's tasks, and
/// the attention to a frame's cells.
std::string video_table(const Json& result, bool in_detail);

}  // namespace phasor
