#pragma once

#include <memory>
#include <string>
#include <vector>

#include "datasets/video/decode/timeline.h"
#include "platform/core/files.h"

namespace phasor {

/// The images in a folder, with the numbers in their names in order: 9.jpg, then 10.jpg.
std::vector<fs::path> list_frames(const fs::path& folder);

/// The bytes of an image file. One that is too large is a UserError that gives no name.
std::string read_image_file(const fs::path& path);

/// Shows the images of a folder at `rate` a second.
std::unique_ptr<Timeline> open_frame_folder(const fs::path& folder, double rate);

std::unique_ptr<Timeline> open_still(const fs::path& path);

}  // namespace phasor
