#pragma once

#include <string>
#include <vector>

#include "datasets/image/image.h"
#include "platform/core/json.h"
#include "tests/support/folder.h"

namespace phasor::test {

using Numbers = std::vector<int64_t>;

/// 64 by 48 pixels. The upper half spells `number` in eight black or white bars, and the lower half
/// is (200, 40, 40) on the left and (40, 200, 40) on the right.
Image numbered_frame(int64_t number);
/// What the bars spell, at any size.
int64_t number_on(const Image& frame);
Numbers numbers_on(const std::vector<Image>& frames);
Numbers numbers_on(const std::vector<std::string>& encoded);

/// Writes the numbered frames 0 to `count` - 1 as 1.png, 2.png and so on.
fs::path write_frame_folder(const Folder& folder, const std::string& name, int64_t count);

/// A file that FFmpeg's own program made of the numbered frames 0 to 99, at 10 a second. Skips the
/// test without that program, or in a build without FFmpeg.
fs::path sample_video(const std::string& name);

/// A record of LLaVA's with one question and its answer, and the keys of `more`.
Json llava_record(const std::string& id, const std::string& question, const Json& more = {});

}  // namespace phasor::test
