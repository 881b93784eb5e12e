#include <catch2/catch_test_macros.hpp>

#include "datasets/video/decode/frames.h"
#include "tests/datasets/image/sample_pictures.h"
#include "tests/datasets/video/preparation.h"

namespace phasor::test {

TEST_CASE("A photograph is upright whether it is asked about or trained on", "[video_frames]") {
  const Folder folder;
  // Bright on its left, which a quarter turn clockwise brings to the top.
  const std::string row = std::string(16, '\xFF') + std::string(16, '\0');
  const fs::path photo =
      folder.write("frames/a.jpg", photo_file(decode_image(encode_pnm(row, {1, 32}, 1)), 6));
  const auto check_upright = [](const Image& image) {
    REQUIRE(image.size() == Extent{32, 1});
    CHECK(image.row(0)[0] > 250);
    CHECK(image.row(31)[0] < 5);
  };
  check_upright(read_frames({photo}, 1, 0).images.at(0));
  check_upright(read_frames({.path = folder / "frames", .folder_rate = 1}, 1, 0).images.at(0));
  folder.write("a.json", llava_record("a", "<image>", {{"image", "frames/a.jpg"}}).dump());
  prepare_video(video_options(folder, "a.json"));
  check_upright(decode_image(ConversationDataset(folder / "out").medium(0).frames.at(0)));
}

TEST_CASE("BMP and TIFF files are stills", "[video_frames]") {
  const Folder folder;
  for (const std::string& bytes :
       {bmp_file(1, 2, 24, 0, "", "bgr.BGR."), tiff_file(1, 2, 8, 1, "Rr")})
    CHECK(read_frames({folder.write("picture", bytes)}, 4, 0).images.at(0).row(1)[0] == 'r');
}

}  // namespace phasor::test
