// RoPE-2D (Liu et al. 2025, arXiv 2502.11664): every frame has the same positions. In Phasor, even
// pairs rotate by the row and odd ones by the column.

#include "encodings/core/registry.h"
#include "encodings/video/video_rotary.h"

namespace phasor {
namespace {

class Rope2d final : public VideoRotary {
 public:
  Rope2d(const Options& options, const EncodingSetup& setup) : VideoRotary(options, setup) {}

 private:
  int64_t axis_of(int64_t pair) const override { return pair % 2; }
  Axes offsets(int64_t /*t*/, int64_t h, int64_t w, const Segment& /*video*/) const override {
    return {h, w};
  }

  Axes span(const Segment& video) const override {
    const int64_t longer = std::max(video.rows, video.columns);
    return {longer, longer};
  }
};

const EncodingRegistration<Rope2d> registration("rope_2d",
                                                "RoPE by row and column, the same in every frame");

}  // namespace
}  // namespace phasor
