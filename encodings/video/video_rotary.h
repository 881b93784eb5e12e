#pragma once

#include <array>

#include "encodings/core/idle_options.h"
#include "encodings/rotary/rotary_encoding.h"
#include "encodings/rotary/spectrum.h"

namespace phasor {

/// RoPE in which each pair reads its position from one of four axes. Text moves on by one along all
/// of them, so it is plain RoPE. An image is a video of one frame.
class VideoRotary : public RotaryEncoding {
 public:
  using Options = RopeOptions;
  using Axes = std::array<int64_t, 4>;

  bool reads_input() const override { return false; }

 protected:
  VideoRotary(const Options& options, const EncodingSetup& setup);

  static bool has_media(const Layout& layout) {
    return layout.has(TokenKind::Image) || layout.has(TokenKind::Video);
  }

  /// Adds the option `sections`, which has the meaning that the model `source` gives it.
  static void declare_sections(Keys& keys, std::vector<int64_t>& sections, const char* source) {
    keys.add("sections", sections,
             fmt::format("Ratio of the pairs for frames, rows and columns, like {}'s mrope_section",
                         source))
        .between(0, 4096)
        .shared_by(kRotaryFamily);
  }

  template <class OwnOptions>
  static const std::vector<int64_t>& checked_sections(const OwnOptions& options,
                                                      const EncodingSetup& setup) {
    if (options.sections.size() != 3 || std::ranges::max(options.sections) == 0)
      setup.refuse("sections", "is not three numbers, of which one is above 0");
    options_only_if<OwnOptions>(setup, {"sections"}, "images or video",
                                has_media(setup.shape.layout));
    return options.sections;
  }

  virtual int64_t axis_of(int64_t pair) const = 0;
  /// The position of frame `t`, row `h` and column `w`, relative to the start of the video.
  virtual Axes offsets(int64_t t, int64_t h, int64_t w, const Segment& video) const = 0;
  /// The position of the next token after the video, relative to its start.
  virtual Axes span(const Segment& video) const = 0;

 private:
  at::Tensor angles(const Site& site) const final;
  double magnitude() const final { return options_.spectrum.magnitude(); }
  /// Appends a row's positions. Where `Layout::positions` is `given` and skips, all axes skip.
  void place(const std::vector<Segment>& row, const std::vector<int64_t>& given,
             std::vector<Axes>& positions) const;

  Options options_;
};

}  // namespace phasor
