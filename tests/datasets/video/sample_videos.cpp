#include "tests/datasets/video/sample_videos.h"

#include <catch2/catch_test_macros.hpp>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/geometry.h"
#include "datasets/video/decode/sources.h"
#include "platform/core/error.h"
#include "platform/core/process.h"
#include "platform/core/text.h"

namespace phasor::test {
namespace {

/// Inputs as options and a name, or outputs as a name and options.
using FfmpegWords = std::vector<std::pair<std::string, std::string>>;

/// The program takes long to start, so each run makes many files.
void run_ffmpeg(const FfmpegWords& inputs, const Folder& folder, const FfmpegWords& outputs) {
  std::vector<std::string> command{"ffmpeg", "-nostdin", "-v", "error"};
  const auto add = [&](const std::string& options, const std::string& last) {
    std::ranges::copy(split(options, ' '), std::back_inserter(command));
    command.push_back(last);
  };
  for (const auto& [options, input] : inputs) add(options + " -i", input);
  for (const auto& [name, options] : outputs) add(options, folder / name);
  const ProcessResult result = Process(command).wait();
  INFO(result.err);
  REQUIRE(result.status == 0);
}

/// Returns whether the program is installed.
bool encode_samples(const Folder& folder) {
  std::string pixels;
  for (int64_t i = 0; i < 100; ++i) {
    const Image frame = numbered_frame(i);
    pixels.append(frame.bytes().begin(), frame.bytes().end());
  }
  const FfmpegWords inputs{
      {"-f rawvideo -pixel_format rgb24 -s 64x48 -r 10", folder.write("frames.rgb", pixels)},
      {"-f lavfi", "sine=duration=13:sample_rate=8000"}};
  const std::string mpeg4 = "-c:v mpeg4 -q:v 2 -g 12 -bf 2 -threads 1";
  const std::string uneven =
      " -vf settb=1/1000,setpts='if(lt(N,20),N*400,8000+(N-20)*25)' -fps_mode passthrough "
      "-enc_time_base 1/1000";
  const FfmpegWords outputs{
      {"even.mp4", "-map 0 " + mpeg4},
      {"even.avi", "-map 0 " + mpeg4},
      {"even.mkv", "-map 0 " + mpeg4},
      {"even.ts", "-map 0 -c:v mpeg2video -q:v 2 -bf 2"},
      {"even.flv", "-map 0 -c:v flv -q:v 2"},
      {"even.wmv", "-map 0 -c:v wmv2 -q:v 2"},
      {"even.gif", "-map 0 -c:v gif"},
      {"one_key_frame.mp4", "-map 0 -c:v mpeg4 -q:v 2 -g 600 -sc_threshold 1000000000"},
      {"index_first.mp4", "-map 0 -movflags +faststart " + mpeg4},
      {"longer_sound.mkv", "-map 1 -map 0 -c:a pcm_u8 " + mpeg4},
      {"uneven.mkv", "-map 0 -c:v ffv1" + uneven},
      {"uneven.mp4", "-map 0 -c:v mpeg4 -q:v 2" + uneven},
      {"wide_pixels.mp4", "-map 0 -vf setsar=2 " + mpeg4},
      {"bt709.mkv", "-map 0 -vf scale=out_color_matrix=bt709,format=yuv420p -c:v ffv1"},
      {"large.mkv",
       "-map 0 -ss 5 -frames:v 1 -vf "
       "scale=1536:1152:flags=neighbor:out_color_matrix=bt709,format=yuv420p -c:v ffv1"},
      {"ycgco.mkv", "-map 0 -frames:v 1 -vf format=yuv420p,setparams=colorspace=ycgco -c:v ffv1"},
      {"later.ts", "-map 0 -c:v mpeg2video -output_ts_offset 3600"},
      {"full_range.mov", "-map 0 -c:v mjpeg -q:v 2"},
      {"ten_bits.mkv", "-map 0 -pix_fmt yuv420p10le -c:v ffv1"},
      {"sound.mp4", "-map 1 -t 1 -c:a aac"}};
  try {
    run_ffmpeg(inputs, folder, outputs);
  } catch (const UserError&) {
    return false;
  }
  const std::string even = folder / "even.mp4";
  run_ffmpeg({{"-display_rotation 90", even},
              {"-display_rotation 180", even},
              {"-display_rotation 270", even},
              {"-display_hflip", even}},
             folder,
             {{"turned_90.mp4", "-map 0 -c copy"},
              {"turned_180.mp4", "-map 1 -c copy"},
              {"turned_270.mp4", "-map 2 -c copy"},
              {"mirrored.mp4", "-map 3 -c copy"}});
  return true;
}

}  // namespace

Image numbered_frame(int64_t number) {
  Image frame({48, 64});
  for (int64_t y = 0; y < 48; ++y) {
    for (int64_t x = 0; x < 64; ++x) {
      const auto bar = static_cast<uint8_t>(255 * ((number >> (x / 8)) & 1));
      const Colour lower = x < 32 ? Colour{200, 40, 40} : Colour{40, 200, 40};
      std::ranges::copy(y < 24 ? Colour{bar, bar, bar} : lower, frame.row(y) + (3 * x));
    }
  }
  return frame;
}

int64_t number_on(const Image& frame) {
  const auto [rows, columns] = frame.size();
  int64_t number = 0;
  for (int64_t bar = 0; bar < 8; ++bar) {
    if (frame.row(rows / 4)[3 * (((2 * bar) + 1) * columns / 16)] > 127) number += 1 << bar;
  }
  return number;
}

Numbers numbers_on(const std::vector<Image>& frames) {
  Numbers numbers;
  for (const Image& frame : frames) numbers.push_back(number_on(frame));
  return numbers;
}

Numbers numbers_on(const std::vector<std::string>& encoded) {
  Numbers numbers;
  for (const std::string& frame : encoded) numbers.push_back(number_on(decode_image(frame)));
  return numbers;
}

fs::path write_frame_folder(const Folder& folder, const std::string& name, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    folder.write(fmt::format("{}/{}.png", name, i + 1), encode_png(numbered_frame(i)));
  }
  return folder / name;
}

fs::path sample_video(const std::string& name) {
  if (!kDecodesVideo) SKIP("this build has no FFmpeg");
  static const Folder kSamples;
  static const bool kEncoded = encode_samples(kSamples);
  if (!kEncoded) SKIP("the program ffmpeg is not installed");
  return kSamples / name;
}

Json llava_record(const std::string& id, const std::string& question, const Json& more) {
  Json record{{"id", id},
              {"conversations",
               {{{"from", "human"}, {"value", question}},
                {{"from", "gpt"}, {"value", "The answer to " + id}}}}};
  if (!more.is_null()) record.update(more);
  return record;
}

}  // namespace phasor::test
