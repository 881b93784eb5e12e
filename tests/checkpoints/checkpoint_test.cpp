#include "checkpoints/checkpoint.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "checkpoints/manifest.h"
#include "tests/checkpoints/sample.h"
#include "tests/support/folder.h"

namespace phasor {
namespace {

using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;
using test::sample_checkpoint;

TEST_CASE("a checkpoint comes back with the groups that are asked for", "[checkpoints]") {
  const test::Folder folder;
  const Checkpoint written = sample_checkpoint(7, 0.1);
  write_checkpoint(folder / "deep/c/", written);
  CHECK(test::names_in(folder / "deep") == Names{"c"});

  const Checkpoint read = read_checkpoint(folder / "deep/c", {"model"});
  CHECK(read.step == 7);
  CHECK(read.score == 0.1);
  CHECK(read.state == written.state);
  CHECK(read.files == written.files);
  REQUIRE(read.groups.size() == 1);
  CHECK(read.groups.at("model").at("w").equal(at::full({4, 3}, 7.0F)));
  CHECK_THROWS_WITH(read_checkpoint(folder / "deep/c", {"adam_variance"}),
                    ContainsSubstring("holds only: adam_mean, model"));
}

TEST_CASE("a score that is not finite is no score", "[checkpoints]") {
  const test::Folder folder;
  write_checkpoint(folder / "c", sample_checkpoint(1, NAN));
  CHECK_FALSE(checkpoint_score(folder / "c"));
}

TEST_CASE("a flipped bit in any file of a checkpoint is noticed", "[checkpoints]") {
  const test::Folder folder;
  write_checkpoint(folder / "c", sample_checkpoint(7));
  for (const std::string& name : test::names_in(folder / "c")) {
    const fs::path file = folder / "c" / name;
    for (size_t byte = 0; byte < fs::file_size(file); byte += 7) {
      CAPTURE(name, byte);
      test::flip_bit(file, byte);
      CHECK_THROWS_AS(verify_checkpoint(folder / "c"), DamagedCheckpoint);
      CHECK_THROWS_WITH(read_checkpoint(folder / "c", {"model", "adam_mean"}),
                        ContainsSubstring(name));
      test::flip_bit(file, byte);
    }
  }
  CHECK_NOTHROW(verify_checkpoint(folder / "c"));
}

TEST_CASE("weights can be read when the optimizer's files are gone", "[checkpoints]") {
  const test::Folder folder;
  write_checkpoint(folder / "c", sample_checkpoint(7));
  fs::remove(folder / "c/adam_mean.safetensors");
  CHECK(read_checkpoint(folder / "c", {"model"}).groups.at("model").contains("w"));
  CHECK_THROWS_WITH(verify_checkpoint(folder / "c"), ContainsSubstring("adam_mean.safetensors"));
}

TEST_CASE("a group may be spread over several files", "[checkpoints]") {
  const test::Folder folder;
  write_checkpoint(folder / "c", sample_checkpoint(7));
  CheckpointManifest manifest = read_checkpoint_manifest(folder / "c");
  manifest.files["more.safetensors"] =
      write_safetensors(folder / "c/more.safetensors", {{"v", at::ones({2})}});
  manifest.groups["model"].emplace_back("more.safetensors");
  write_checkpoint_manifest(folder / "c", manifest);
  const Checkpoint read = read_checkpoint(folder / "c", {"model"});
  CHECK(read.groups.at("model").size() == 2);
  CHECK(read.files.size() == 1);
}

TEST_CASE("writing a checkpoint replaces nothing, and a failure leaves nothing", "[checkpoints]") {
  const test::Folder folder;
  folder.write("notes/today.txt", "mine");
  CHECK_THROWS_WITH(write_checkpoint(folder / "notes", sample_checkpoint(1)),
                    ContainsSubstring("already exists"));
  Checkpoint unstorable = sample_checkpoint(1);
  unstorable.groups["model"]["z"] = at::zeros({1}, at::kComplexFloat);
  CHECK_THROWS(write_checkpoint(folder / "c", unstorable));
  CHECK(test::names_in(folder.path()) == Names{"notes"});
  CHECK(test::names_in(folder / "notes") == Names{"today.txt"});
}

TEST_CASE("a run folder stands for its latest checkpoint", "[checkpoints]") {
  const test::Folder folder;
  const fs::path early = folder / "run/checkpoints/step-99999999";
  const fs::path late = folder / "run/checkpoints/step-100000000";
  write_checkpoint(early, sample_checkpoint(99'999'999));
  write_checkpoint(late, sample_checkpoint(100'000'000));
  folder.write("data/manifest.json", R"({"format": "other"})");
  CHECK(find_checkpoint(folder / "run") == late);
  CHECK(find_checkpoint(folder / "run/checkpoints") == late);
  CHECK(find_checkpoint(early) == early);
  CHECK_THROWS_WITH(find_checkpoint(folder / "data"), ContainsSubstring("found none"));
  CHECK_THROWS_WITH(find_checkpoint(folder / "typo"), ContainsSubstring("no such run"));
}

}  // namespace
}  // namespace phasor
