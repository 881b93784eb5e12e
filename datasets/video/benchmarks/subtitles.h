#pragma once

#include <span>
#include <string>

#include "platform/core/files.h"

namespace phasor {

/// An SRT file, or LongVideoBench's JSON.
struct SubtitleSource {
  fs::path file;
  /// Of JSON: the seconds to subtract from every time, and the end of a cue that has none.
  double offset = 0;
  double last_end = 0;
};

/// The cues that are displayed at any of `seconds`, a line each. Empty without the file.
std::string subtitles_at(const SubtitleSource& source, std::span<const double> seconds);

}  // namespace phasor
