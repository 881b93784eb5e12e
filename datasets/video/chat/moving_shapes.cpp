#include "datasets/video/chat/moving_shapes.h"

#include <array>
#include <cmath>

#include "datasets/image/augment/random_stream.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/image/geometry.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/output_folder.h"
#include "datasets/video/chat/shard_format.h"

namespace phasor {
namespace {

/// Lengths are counted in 32nds of a frame's side.
constexpr double kCanvas = 32;
/// Three outlines, four sizes, and three choices for each of three margins.
constexpr int64_t kTracks = int64_t{3} * 4 * 3 * 3 * 3;
constexpr int64_t kValTracks = kTracks / 10;
constexpr int64_t kShapeShardBytes = int64_t{32} << 20;

/// What the questions ask for. Every 16 videos in a row have each combination once.
struct VideoFacts {
  explicit VideoFacts(int64_t video)
      : backwards((video & 1) != 0),
        vertical((video & 2) != 0),
        far_half((video & 4) != 0),
        red_at_origin((video & 8) != 0) {}

  bool backwards;  ///< Towards the left or the top.
  bool vertical;
  bool far_half;  ///< The bottom or the right one.
  bool red_at_origin;
};

/// A shape and its way across the frame, with margins to the edges that it does not leave.
struct Track {
  explicit Track(int64_t number)
      : outline(number % 3),
        radius(static_cast<double>(11 + (number / 3 % 4)) / 2),
        from(radius + static_cast<double>(number / 12 % 3)),
        to(kCanvas - radius - static_cast<double>(number / 36 % 3)),
        lane(radius + static_cast<double>(number / 108 % 3)) {}

  /// Takes a point's distances from the centre.
  bool covers(double along, double across) const {
    const std::array<double, 3> square_disc_cross{
        std::max(along, across), std::hypot(along, across),
        std::max({along, across, 2 * std::min(along, across)})};
    return square_disc_cross.at(outline) <= radius;
  }

  int64_t outline;
  double radius;
  double from;
  double to;
  double lane;
};

struct Palette {
  Colour ground;
  Colour red;
  Colour blue;
};

Palette draw_palette(RandomStream& draws) {
  const auto dark = [&] { return static_cast<uint8_t>(draws.below(40)); };
  const auto bright = [&] { return static_cast<uint8_t>(216 + draws.below(40)); };
  return {{dark(), dark(), dark()}, {bright(), dark(), dark()}, {dark(), dark(), bright()}};
}

/// A PNG of the track's shape, centred at `across` and `down`.
std::string paint_shape(const Track& track, double across, double down, const Colour& paint,
                        const Colour& ground, int64_t side) {
  const auto on_canvas = [&](int64_t pixel) {
    return (static_cast<double>(pixel) + 0.5) * kCanvas / static_cast<double>(side);
  };
  Image image({side, side});
  for (int64_t y = 0; y < side; ++y) {
    for (int64_t x = 0; x < side; ++x) {
      const bool inside =
          track.covers(std::abs(on_canvas(x) - across), std::abs(on_canvas(y) - down));
      std::ranges::copy(inside ? paint : ground, image.row(y) + (3 * x));
    }
  }
  return encode_png(image);
}

/// `progress` is 0 at the top or the left, and 1 at the other end.
std::string paint_frame(const VideoFacts& plot, const Track& track, const Palette& palette,
                        double progress, int64_t side) {
  const double centre = std::lerp(track.from, track.to, progress);
  const double lane = plot.far_half ? kCanvas - track.lane : track.lane;
  return paint_shape(track, plot.vertical ? lane : centre, plot.vertical ? centre : lane,
                     (progress < 0.5) == plot.red_at_origin ? palette.red : palette.blue,
                     palette.ground, side);
}

StoredMedium render_video(const MovingShapesOptions& options, std::string_view split,
                          int64_t video) {
  const RandomKey key = RandomKey(options.seed).with("moving shapes");
  RandomStream draws(key.with(split).with(video / 2));
  const int64_t place =
      split == "val" ? draws.below(kValTracks) : kValTracks + draws.below(kTracks - kValTracks);
  const Track track(static_cast<int64_t>(key.with("tracks").permute(place, kTracks)));
  const Palette palette = draw_palette(draws);
  const VideoFacts plot(video);
  StoredMedium medium{.is_video = true};
  for (int64_t i = 0; i < options.frames; ++i) {
    const double progress = static_cast<double>(i) / static_cast<double>(options.frames - 1);
    medium.frames.push_back(paint_frame(plot, track, palette, progress, options.side));
  }
  if (plot.backwards) std::ranges::reverse(medium.frames);
  return medium;
}

struct ShapeQuestion {
  std::string kind;
  std::string text;
  std::string answer;
};

/// A question for the direction names the axis, which shuffled frames would still give away.
std::vector<ShapeQuestion> questions_about(const VideoFacts& plot) {
  const char* horizontal = plot.backwards ? "left" : "right";
  const char* vertical = plot.backwards ? "up" : "down";
  const char* row = plot.far_half ? "bottom" : "top";
  const char* column = plot.far_half ? "right" : "left";
  return {{"direction", plot.vertical ? "Up or down?" : "Left or right?",
           plot.vertical ? vertical : horizontal},
          {"order", "First colour?", plot.red_at_origin != plot.backwards ? "red" : "blue"},
          {"place", "Which half?", plot.vertical ? column : row}};
}

/// Every 16 videos in a row have the cross in each colour and corner once.
std::vector<ShapeQuestion> questions_about_needle(int64_t video) {
  constexpr std::array kColours{"red", "green", "blue", "yellow"};
  constexpr std::array kCorners{"nw", "ne", "sw", "se"};
  return {{"colour", "Colour of the cross?", kColours.at(video % 4)},
          {"corner", "Corner of the cross?", kCorners.at(video / 4 % 4)}};
}

/// The cross is in the middle of one quarter of the video. So 4, 12 or 36 evenly spaced frames all
/// show it, once. Frames at the same place in the four quarters have each colour and corner once,
/// so counting them tells nothing.
StoredMedium render_haystack(const MovingShapesOptions& options, std::string_view split,
                             int64_t video) {
  constexpr std::array<Colour, 4> kPaints{
      {{240, 20, 20}, {20, 240, 20}, {20, 20, 240}, {240, 240, 20}}};
  const RandomKey key = RandomKey(options.seed).with("haystack").with(split).with(video);
  RandomStream draws(key);
  const int64_t needle = ((2 * draws.below(4)) + 1) * options.frames / 8;
  const int64_t quarter = std::max<int64_t>(options.frames / 4, 1);
  const auto choose = [&](const char* trait, int64_t frame, int64_t of_needle) {
    const auto draw = [&](int64_t at) {
      return static_cast<int64_t>(key.with(trait).with(at % quarter).permute(at / quarter % 4, 4));
    };
    return (of_needle + 4 + draw(frame) - draw(needle)) % 4;
  };
  StoredMedium medium{.is_video = true};
  for (int64_t frame = 0; frame < options.frames; ++frame) {
    const int64_t corner = choose("corner", frame, video / 4);
    const int64_t outline = frame == needle ? 2 : draws.below(2);
    const Track shape(outline + (3 * draws.below(4)));
    const auto centre = [](int64_t half) { return kCanvas * (half % 2 == 0 ? 0.25 : 0.75); };
    medium.frames.push_back(paint_shape(shape, centre(corner), centre(corner / 2),
                                        kPaints.at(choose("colour", frame, video)), {20, 20, 20},
                                        options.side));
  }
  return medium;
}

void write_moving_shapes(const MovingShapesOptions& options) {
  OutputFolder out(options.out, {{"command", "prepare synthetic"},
                                 {"--task", "video"},
                                 {"--seed", options.seed},
                                 {"--samples", options.videos},
                                 {"--frames", options.frames},
                                 {"--side", options.side},
                                 {"--needle", options.needle ? Json(true) : Json()}});
  const auto render = options.needle ? render_haystack : render_video;
  const auto questions = [&](int64_t video) {
    return options.needle ? questions_about_needle(video) : questions_about(VideoFacts(video));
  };
  const int64_t per_video = std::ssize(questions(0));
  if (!out.begin_unless_done("")) return;
  const int64_t val_videos = (options.videos + 9) / 10;
  Manifest manifest = stored::manifest_for(options.frames, options.videos + val_videos, 0);
  const auto is_full = [](const ShardWriter& shard) { return shard.bytes() >= kShapeShardBytes; };
  int64_t first_medium = 0;
  for (const std::string_view split : {"train", "val"}) {
    const int64_t videos = split == "val" ? val_videos : options.videos;
    const int64_t records = videos * per_video;
    const RandomKey order = RandomKey(options.seed).with("stored order").with(split);
    out.write_records(manifest, stored::kMediaSplit, videos, is_full,
                      [&](ShardWriter& shard, int64_t video) {
                        stored::add(shard, render(options, split, video));
                      });
    out.write_records(manifest, split, records, is_full, [&](ShardWriter& shard, int64_t place) {
      const auto number = static_cast<int64_t>(order.permute(place, records));
      const int64_t video = number / per_video;
      const ShapeQuestion question = questions(video).at(number % per_video);
      stored::add(shard, ConversationRecord{fmt::format("{}-{}-{}", split, video, question.kind),
                                            question.kind,
                                            {{Role::User, {{.medium = 0}, {"\n" + question.text}}},
                                             {Role::Assistant, {{question.answer}}}},
                                            {first_medium + video}});
    });
    first_medium += videos;
  }
  out.finish(manifest, {});
}

}  // namespace

void prepare_moving_shapes(const MovingShapesOptions& options, const Communicator& world) {
  check_range("--samples", options.videos, 1, 1'000'000);
  check_range("--frames", options.frames, 2, 256);
  check_range("--side", options.side, 8, 512);
  world.on_root([&] { write_moving_shapes(options); });
}

}  // namespace phasor
