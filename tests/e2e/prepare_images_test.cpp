#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <thread>

#include "tests/datasets/image/readers/sample_images.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

/// With shards of 2 KiB, they make 64 parts and four ranges.
void write_many_images(const Folder& folder) {
  for (int i = 0; i < 256; ++i) {
    folder.write(fmt::format("source/{}/{}.pgm", i % 3, i),
                 image_spelling(fmt::format("{:<512}", i)));
  }
}

Arguments prepare_images_into(const Folder& folder, const std::string& out) {
  return {"prepare",       "images", folder / "source", "--out", folder / out,
          "--shard-bytes", "2048",   "--val-fraction",  "0.3",   "--json"};
}

}  // namespace

TEST_CASE("A killed preparation of images continues on two ranks", "[e2e][image_shards][.slow]") {
  const Folder folder;
  write_many_images(folder);
  const std::string sign = GENERATE("preparing/part-00005.json", "preparing/range-00.json");
  const fs::path out = folder / "killed";
  // On a busy machine the program may finish before this process gets to kill it.
  for (int attempt = 0; attempt < 10 && !fs::exists(out / sign); ++attempt) {
    Process process(phasor_command(prepare_images_into(folder, "killed")));
    while (process.running() && !fs::exists(out / sign)) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    if (process.running()) process.signal(SIGKILL);
    process.wait();
    if (fs::exists(out / "manifest.json")) fs::remove_all(out);
  }
  REQUIRE(fs::exists(out / sign));
  const fs::path first = out / "val-00-00000.h5";
  if (sign.ends_with("range-00.json")) fs::create_hard_link(first, folder / "kept");

  const ProcessResult resumed = run_phasor(prepare_images_into(folder, "killed"), 2);
  CHECK_THAT(resumed.err, Catch::Matchers::ContainsSubstring("continuing"));
  if (fs::exists(folder / "kept")) CHECK(fs::equivalent(first, folder / "kept"));
  CHECK(resumed.out == phasor_output(prepare_images_into(folder, "whole")));
  const bool same = files_in(out) == files_in(folder / "whole");
  CHECK(same);
  CHECK(stored_labels(out, "val").size() == 77);
  CHECK(stored_labels(out, "train").size() == 256 - 77);
}

TEST_CASE("Two ranks report an undecodable image once", "[e2e][image_shards]") {
  const Folder folder;
  write_many_images(folder);
  folder.write("source/0/110.jpg", "<html>Not found</html>");
  CHECK_THAT(phasor_mistake(prepare_images_into(folder, "data"), 2),
             Catch::Matchers::ContainsSubstring("110.jpg: expected JPEG"));
}

}  // namespace phasor::test
