#pragma once

#include "platform/core/input_file.h"

/// What the first and last bytes of a file say about it.
namespace phasor {

/// Whether it is JPEG, PNG, WebP, PGM or PPM. A GIF may be a video.
bool is_image_file(const InputFile& file, bool gif_too);

/// Refuses an empty file, a playlist, and an MP4, Matroska or AVI file that stops before the size
/// in its header. FFmpeg would read the last as a shorter video, without a word.
void check_container(const InputFile& file);

bool ends_in_zeros(const InputFile& file);

}  // namespace phasor
