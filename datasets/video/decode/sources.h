#pragma once

#include <memory>
#include <string>
#include <vector>

#include "datasets/video/decode/timeline.h"
#include "platform/core/files.h"
#include "platform/core/input_file.h"

namespace phasor {

#ifdef PHASOR_FFMPEG
inline constexpr bool kDecodesVideo = true;
#else
inline constexpr bool kDecodesVideo = false;
#endif

/// Its end is where its packets end, whatever its header claims. A GIF of one frame is a still.
std::unique_ptr<Timeline> open_video_file(const fs::path& path);

/// The images in a folder, with the numbers in their names in order: 9.jpg, then 10.jpg.
std::vector<fs::path> list_frames(const fs::path& folder);

/// The bytes of an image file. One that is too large is a UserError that gives no name.
std::string read_image_file(const fs::path& path);

/// Shows the images of a folder at `rate` a second.
std::unique_ptr<Timeline> open_frame_folder(const fs::path& folder, double rate);

std::unique_ptr<Timeline> open_still(const fs::path& path);

/// Whether it is JPEG, PNG, WebP, PGM or PPM. A GIF may be a video.
bool is_image_file(const InputFile& file, bool gif_too);

/// Refuses an empty file, a playlist, and an MP4, Matroska or AVI file that stops before the size
/// in its header. FFmpeg would read the last as a shorter video, without a word.
void check_container(const InputFile& file);

bool ends_in_zeros(const InputFile& file);

}  // namespace phasor
