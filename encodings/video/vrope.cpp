// VRoPE (Liu et al. 2025, arXiv 2502.11664): pair j counts a token's steps from corner j mod 4 of
// its frame. A frame takes H + W - 1 positions, so its centre lies on the line that text follows.

#include "encodings/core/idle_options.h"
#include "encodings/core/registry.h"
#include "encodings/video/video_rotary.h"

namespace phasor {
namespace {

class Vrope final : public VideoRotary {
 public:
  struct Options {
    VideoRotary::Options rope;
    std::string order = "code";
    bool symmetric = true;
    bool centered = true;

    void declare(Keys& keys) {
      rope.declare(keys);
      const auto is_symmetric = [this] { return symmetric; };
      keys.add("order", order,
               "Order of the four corners: as in the authors' code, or as in their paper")
          .one_of({"code", "paper"})
          .only_if("symmetric = true", is_symmetric);
      keys.add("symmetric", symmetric,
               "Count positions from all four corners of a frame; false uses only the first");
      keys.add("centered", centered, "Reversed axes use size - 1 - index; false uses -index")
          .only_if("symmetric = true", is_symmetric);
    }
  };

  Vrope(const Options& options, const EncodingSetup& setup)
      : VideoRotary(options.rope, setup),
        corners_(!options.symmetric        ? Axes{0, 0, 0, 0}
                 : options.order == "code" ? Axes{0, 1, 2, 3}
                                           : Axes{0, 2, 3, 1}),
        centered_(options.centered) {
    options_only_if<Options>(setup, {"order", "symmetric", "centered"}, "images or video",
                             has_media(setup.shape.layout));
  }

 private:
  int64_t axis_of(int64_t pair) const override { return corners_.at(pair % 4); }

  Axes offsets(int64_t t, int64_t h, int64_t w, const Segment& video) const override {
    const int64_t frame = t * (video.rows + video.columns - 1);
    const int64_t up = (centered_ ? video.rows - 1 : 0) - h;
    const int64_t back = (centered_ ? video.columns - 1 : 0) - w;
    return {frame + h + w, frame + h + back, frame + up + w, frame + up + back};
  }

  Axes span(const Segment& video) const override {
    const int64_t all = video.frames * (video.rows + video.columns - 1);
    return {all, all, all, all};
  }

  Axes corners_;
  bool centered_;
};

const EncodingRegistration<Vrope> registration(
    "vrope", "RoPE that counts from the four corners of each frame");

}  // namespace
}  // namespace phasor
