// RoPE-Share (Liu et al. 2025, arXiv 2502.11664): all tokens of a frame have one position.

#include "encodings/core/registry.h"
#include "encodings/video/video_rotary.h"

namespace phasor {
namespace {

class RopeShare final : public VideoRotary {
 public:
  RopeShare(const Options& options, const EncodingSetup& setup) : VideoRotary(options, setup) {}

 private:
  int64_t axis_of(int64_t /*pair*/) const override { return 0; }
  Axes offsets(int64_t t, int64_t /*h*/, int64_t /*w*/, const Segment& /*video*/) const override {
    return {t};
  }
  Axes span(const Segment& video) const override { return {video.frames}; }
};

const EncodingRegistration<RopeShare> registration("rope_share",
                                                   "RoPE with one position for each frame");

}  // namespace
}  // namespace phasor
