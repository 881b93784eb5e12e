#include "datasets/video/decode/frames.h"

#include <unistd.h>

#include <cmath>

#include "datasets/image/geometry.h"
#include "datasets/video/decode/sources.h"
#include "platform/core/input_file.h"

namespace phasor {
namespace {

std::unique_ptr<Timeline> open_timeline(const Clip& clip) {
  if (access(clip.path.c_str(), R_OK) != 0) {
    fail("cannot be opened: {}", std::generic_category().message(errno));
  }
  if (fs::is_directory(clip.path)) return open_frame_folder(clip.path, clip.folder_rate);
  if (!fs::is_regular_file(clip.path)) {
    fail("expected a file or a folder of frames, found a pipe or a device");
  }
  const InputFile file(clip.path);
  if (is_image_file(file, /*gif_too=*/!kDecodesVideo)) return open_still(clip.path);
  check_container(file);
  return open_video_file(clip.path);
}

/// A clip's span of time. All its frames get the size of the first that is taken.
class ClipReader {
 public:
  ClipReader(const Clip& clip, int64_t side) : side_(side) {
    if (side < 0) fail("expected a side of 0 or more pixels, found {}", side);
    check_bounds(clip.start, clip.end);
    timeline_ = open_timeline(clip);
    if (is_still()) return;
    end_ = std::min(clip.end.value_or(timeline_->end()), timeline_->end());
    begin_ = clip.start.value_or(std::min(timeline_->begin(), end_));
    if (begin_ >= timeline_->end()) {
      fail("the clip starts at {} s, but the video ends at {:.6g} s", begin_, timeline_->end());
    }
  }

  bool is_still() const { return timeline_->is_still(); }
  double length() const { return end_ - begin_; }

  /// The frame displayed `offset` seconds into the clip, and its presentation time.
  std::pair<Image, double> take(double offset) {
    const double seconds = timeline_->advance_to(begin_ + offset);
    if (!size_) size_ = shrunk_to(timeline_->size(), side_);
    return {timeline_->render(*size_), seconds};
  }

 private:
  int64_t side_;
  std::unique_ptr<Timeline> timeline_;
  double begin_ = 0;
  double end_ = 0;
  std::optional<Extent> size_;
};

}  // namespace

void check_bounds(std::optional<double> start, std::optional<double> end) {
  const double from = start.value_or(0);
  if (!std::isfinite(from) || from < 0) fail("expected a start of 0 s or later, found {}", from);
  if (end && (std::isnan(*end) || *end <= from)) {
    fail("expected an end after the start at {} s, found {}", from, *end);
  }
}

Frames read_frames(const Clip& clip, int64_t count, int64_t side) {
  if (count < 1) fail("expected to take 1 frame or more, found {}", count);
  ClipReader reader(clip, side);
  if (reader.is_still()) count = 1;
  const double span = reader.length() / static_cast<double>(count);
  Frames frames;
  for (int64_t i = 0; i < count; ++i) {
    auto [image, seconds] = reader.take((static_cast<double>(i) + 0.5) * span);
    frames.images.push_back(std::move(image));
    frames.seconds.push_back(seconds);
  }
  return frames;
}

int64_t stream_frames(const Clip& clip, double rate, int64_t count, int64_t side,
                      const std::function<void(Image)>& take) {
  if (!std::isfinite(rate) || rate <= 0) {
    fail("expected to take more than 0 frames a second, found {}", rate);
  }
  ClipReader reader(clip, side);
  int64_t taken = 0;
  for (; taken < count; ++taken) {
    const double offset = static_cast<double>(taken) / rate;
    if (taken > 0 && offset + Timeline::kTolerance >= reader.length()) break;
    take(reader.take(offset).first);
  }
  return taken;
}

}  // namespace phasor
