#include "datasets/video/decode/frames.h"

#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <cstring>

#include "datasets/image/augment/random_stream.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/video/decode/sources.h"
#include "tests/datasets/video/sample_videos.h"
#include "tests/support/program.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

Numbers numbers_in(const Clip& clip, int64_t count) {
  return numbers_on(read_frames(clip, count, 0).images);
}

std::string sample_bytes(const std::string& name) { return read_file(sample_video(name), 1 << 24); }

/// The largest difference between a pixel of `found` and the one of `expected` that `source` names.
/// It looks only where the numbered frames are flat.
template <class Source>
int flat_difference(const Image& found, const Image& expected, const Source& source) {
  int most = 0;
  for (int64_t y = 4; y < found.size().rows; y += 8) {
    for (int64_t x = 4; x < found.size().columns; x += 8) {
      const auto [row, column] = source(y, x);
      for (int c = 0; c < 3; ++c) {
        most = std::max(most,
                        std::abs(found.row(y)[(3 * x) + c] - expected.row(row)[(3 * column) + c]));
      }
    }
  }
  return most;
}

}  // namespace

TEST_CASE("Frames are those on show in the middles of equal spans", "[video_frames]") {
  const std::string name =
      GENERATE("even.mp4", "even.avi", "even.mkv", "even.ts", "even.flv", "even.wmv", "even.gif",
               "one_key_frame.mp4", "longer_sound.mkv");
  CAPTURE(name);
  const fs::path path = sample_video(name);
  const Frames frames = read_frames({path}, 4, 0);
  CHECK(numbers_on(frames.images) == Numbers{12, 37, 62, 87});
  CHECK(frames.seconds[1] == Catch::Approx(3.7).margin(1e-3));
  CHECK(numbers_in({path, 9.8}, 4) == Numbers{98, 98, 99, 99});
  CHECK(numbers_in({path, 0, 0.2}, 2) == Numbers{0, 1});

  RandomStream draws(RandomKey(1).with(name));
  for (int trial = 0; trial < 8; ++trial) {
    const double start = draws.uniform(0, 9.9);
    const double end = start + draws.uniform(0.01, 10);
    const int64_t count = 1 + draws.below(9);
    const double span = (std::min(end, 10.0) - start) / static_cast<double>(count);
    Numbers expected;
    for (int i = 0; i < count; ++i) {
      expected.push_back(static_cast<int64_t>(10 * (start + ((i + 0.5) * span) + 0.001)));
    }
    CAPTURE(start, end, count);
    CHECK(numbers_in({path, start, end}, count) == expected);
  }
}

TEST_CASE("A variable frame rate is sampled by time", "[video_frames]") {
  // 20 frames of 0.4 s, then 80 of 0.025 s.
  const fs::path path = sample_video(GENERATE("uneven.mkv", "uneven.mp4"));
  CAPTURE(path);
  CHECK(numbers_in({path, 0, 10}, 10) == Numbers{1, 3, 6, 8, 11, 13, 16, 18, 40, 80});
}

TEST_CASE("Frames come upright, with square pixels", "[video_frames]") {
  const Image flat = numbered_frame(50);
  const auto middle = [](const char* name) {
    return std::move(read_frames({sample_video(name)}, 1, 0).images.front());
  };
  using Place = std::pair<int64_t, int64_t>;
  // FFmpeg's -display_rotation turns counter-clockwise.
  const Image left = middle("turned_90.mp4");
  REQUIRE(left.size() == Extent{64, 48});
  CHECK(flat_difference(left, flat, [](auto y, auto x) { return Place(x, 63 - y); }) < 20);
  const Image right = middle("turned_270.mp4");
  REQUIRE(right.size() == Extent{64, 48});
  CHECK(flat_difference(right, flat, [](auto y, auto x) { return Place(47 - x, y); }) < 20);
  CHECK(flat_difference(middle("turned_180.mp4"), flat,
                        [](auto y, auto x) { return Place(47 - y, 63 - x); }) < 20);
  CHECK(flat_difference(middle("mirrored.mp4"), flat,
                        [](auto y, auto x) { return Place(y, 63 - x); }) < 20);
  CHECK(middle("wide_pixels.mp4").size() == Extent{48, 128});
  CHECK(read_frames({sample_video("turned_90.mp4")}, 1, 24).images[0].size() == Extent{32, 24});
  CHECK(read_frames({sample_video("even.mp4")}, 1, 100).images[0].size() == Extent{48, 64});
}

TEST_CASE("Colours follow a video's matrix, range and depth", "[video_frames]") {
  const Frames frames =
      read_frames({sample_video(GENERATE("bt709.mkv", "full_range.mov", "ten_bits.mkv"))}, 1, 0);
  CHECK(flat_difference(frames.images[0], numbered_frame(50),
                        [](auto y, auto x) { return std::pair(y, x); }) <= 5);
}

TEST_CASE("A colour matrix holds in a large reduction, or is refused", "[video_frames]") {
  const Image small = std::move(read_frames({sample_video("large.mkv")}, 1, 12).images[0]);
  const std::array green{40, 200, 40};
  for (int c = 0; c < 3; ++c) CHECK(std::abs(small.row(10)[(3 * 13) + c] - green.at(c)) <= 5);
  REQUIRE_REFUSED(read_frames({sample_video("ycgco.mkv")}, 1, 0), "its colour matrix, number 8");
}

TEST_CASE("MPEG-TS may have padding, but no jump of its clock", "[video_frames]") {
  const Folder folder;
  const std::string even = sample_bytes("even.ts");
  CHECK(numbers_in({folder.write("a.ts", even + std::string(200'000, '\0'))}, 4) ==
        Numbers{12, 37, 62, 87});
  for (const std::string& rest : {even, sample_bytes("later.ts")})
    REQUIRE_REFUSED(read_frames({folder.write("a.ts", even + rest)}, 4, 0), "its clock jumps");
}

TEST_CASE("A video whose end was never written is refused", "[video_frames]") {
  const Folder folder;
  const std::string name = GENERATE("even.avi", "even.mkv");
  const std::string whole = sample_bytes(name);
  std::string bytes = whole.substr(0, whole.size() / 2);
  bytes.resize(whole.size());
  CAPTURE(name);
  REQUIRE_REFUSED(read_frames({folder.write(name, bytes)}, 4, 0), "truncated");
}

TEST_CASE("The length that a container claims is only a hint", "[video_frames]") {
  const Folder folder;
  const uint32_t claimed = GENERATE(10, 1000, 2'000'000'000);
  CAPTURE(claimed);
  std::string avi = sample_bytes("even.avi");
  std::memcpy(&avi[avi.find("avih") + 24], &claimed, 4);
  std::memcpy(&avi[avi.find("strh") + 40], &claimed, 4);
  CHECK(numbers_in({folder.write("a.avi", avi)}, 4) == Numbers{12, 37, 62, 87});

  std::string mkv = sample_bytes("even.mkv");
  auto milliseconds = std::bit_cast<std::array<char, 8>>(100.0 * claimed);
  std::ranges::reverse_copy(milliseconds, &mkv.at(mkv.find("\x44\x89\x88") + 3));
  CHECK(numbers_in({folder.write("a.mkv", mkv)}, 4) == Numbers{12, 37, 62, 87});
}

TEST_CASE("A stream of frames stops at its count or at the clip's end", "[video_frames]") {
  const Folder folder;
  const fs::path path =
      GENERATE(true, false) ? write_frame_folder(folder, "frames", 100) : sample_video("even.mp4");
  Numbers seen;
  const auto take = [&](const Image& frame) { seen.push_back(number_on(frame)); };
  CHECK(stream_frames({path, {}, {}, 10}, 0.5, 100, 0, take) == 5);
  CHECK(stream_frames({path, 3, {}, 10}, 20, 3, 24, take) == 3);
  CHECK(seen == Numbers{0, 20, 40, 60, 80, 30, 30, 31});
}

TEST_CASE("A folder's frames stand in the order of their numbers", "[video_frames]") {
  const Folder folder;
  const fs::path frames = write_frame_folder(folder, "frames", 12);
  for (const char* litter : {"Thumbs.db", "._1.png", "notes.txt"}) {
    folder.write(fs::path("frames") / litter, "x");
  }
  fs::rename(frames / "11.png", frames / "011.PNG");
  CHECK(numbers_in({frames}, 12) == Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  CHECK(numbers_in({frames, 1, 3, 3}, 3) == Numbers{4, 6, 8});
  CHECK(numbers_in({frames / "8.png"}, 16) == Numbers{7});

  folder.write("frames/7.png", "<html>");
  REQUIRE_REFUSED(read_frames({frames}, 1, 0), "7.png: expected JPEG");
  REQUIRE_REFUSED(read_frames({frames, 6}, 1, 0), "starts at 6 s, but the video ends at 6 s");
  REQUIRE_REFUSED(read_frames({frames, 2, 2}, 1, 0), "expected an end after the start");
  REQUIRE_REFUSED(read_frames({folder.path()}, 1, 0), "found no image");
  REQUIRE_REFUSED(read_frames({folder / "none.mp4"}, 1, 0), "No such file");
}

TEST_CASE("A truncated video is refused", "[video_frames]") {
  const Folder folder;
  const std::string name = GENERATE("even.mp4", "index_first.mp4", "even.avi", "even.mkv");
  const std::string bytes = sample_bytes(name);
  for (const size_t percent : {3, 50, 97}) {
    CAPTURE(name, percent);
    const fs::path cut = folder.write(name, bytes.substr(0, bytes.size() * percent / 100));
    REQUIRE_REFUSED(read_frames({cut}, 4, 0), "truncated");
  }
}

TEST_CASE("What is no video is refused, and no other file is opened for it", "[video_frames]") {
  const Folder folder;
  fs::copy_file(sample_video("even.ts"), folder / "part.ts");
  const auto refusal = [&](const char* name, const std::string& bytes) {
    return refusal_of([&] { read_frames({folder.write(name, bytes)}, 4, 0); });
  };
  using Catch::Matchers::ContainsSubstring;
  CHECK_THAT(refusal("a.mp4", sample_bytes("sound.mp4")), ContainsSubstring("only audio"));
  CHECK_THAT(refusal("a.mp4", ""), ContainsSubstring("an empty file"));
  CHECK_THAT(refusal("a.mp4", "<html>Not found</html>"), ContainsSubstring("expected a video in"));
  CHECK_THAT(refusal("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\npart.ts\n"),
             ContainsSubstring("a playlist"));
  CHECK_THAT(refusal("a.mp4", "ffconcat version 1.0\nfile part.ts\n"),
             ContainsSubstring("a playlist"));
  CHECK_THAT(refusal("a.mpd",
                     "<MPD profiles=\"urn:mpeg:dash:profile:isoff-on-demand:2011\">"
                     "<BaseURL>part.ts</BaseURL></MPD>"),
             ContainsSubstring("expected a video in"));
  REQUIRE_REFUSED(read_frames({"concat:" + (folder / "part.ts").string()}, 1, 0), "No such file");
  // A name that FFmpeg would take for a protocol or a pattern is only a name.
  fs::rename(folder / "part.ts", folder / "concat:%03d|.png");
  CHECK(numbers_in({folder / "concat:%03d|.png"}, 1) == Numbers{50});
}

TEST_CASE("A damaged video gives all its frames or a reason", "[video_frames]") {
  const Folder folder;
  const std::string name = GENERATE("even.mp4", "even.avi", "even.mkv", "even.ts");
  const std::string whole = sample_bytes(name);
  RandomStream draws(RandomKey(2).with(name));
  for (int trial = 0; trial < 12; ++trial) {
    std::string bytes = whole;
    for (int i = 0; i < 30; ++i) bytes[draws.below(std::ssize(bytes))] ^= 0x55;
    size_t frames = 0;
    const std::string reason =
        refusal_of([&] { frames = read_frames({folder.write(name, bytes)}, 5, 32).images.size(); });
    CAPTURE(name, trial, reason);
    CHECK(frames == (reason == refusal_of([] {}) ? 5 : 0));
  }
}

TEST_CASE("FFmpeg is loaded only for a video", "[video_frames]") {
  const Folder folder;
  const ProcessResult linked = Process({"ldd", phasor_command({}).front()}).wait();
  CHECK_THAT(linked.out, Catch::Matchers::ContainsSubstring("libtorch") &&
                             !Catch::Matchers::ContainsSubstring("libavcodec"));
  REQUIRE_REFUSED(read_frames({folder.write("a.mp4", "other bytes")}, 1, 0),
                  kDecodesVideo ? "expected a video in" : "-DPHASOR_FFMPEG=ON");
}

}  // namespace phasor::test
