#include "checkpoints/checkpoint.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>

#include "checkpoints/manifest.h"
#include "checkpoints/reader.h"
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
  CHECK_FALSE(read_checkpoint_state(folder / "c").score);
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

TEST_CASE("any run of a tensor is read, from the blocks that hold it alone", "[checkpoints]") {
  const test::Folder folder;
  const at::Tensor values = at::arange(1'000'000, at::kFloat);
  write_checkpoint(folder / "c", {.groups = {{"model", {{"w", values.view({1000, 1000})}}}}});
  std::fstream(folder / "c/model.safetensors").seekp(3'900'000).put('x');
  CheckpointReader reader(folder / "c");
  std::mt19937 random(GENERATE(1, 2, 3));
  for (int turn = 0; turn < 10; ++turn) {
    const TensorPiece piece{static_cast<int64_t>(random() % 400'000),
                            at::zeros({1 + static_cast<int64_t>(random() % 380'000)})};
    reader.read("model", {{"w", piece}});
    CHECK(piece.values.equal(values.narrow(0, piece.first, piece.values.numel())));
  }
  CHECK_THROWS_AS(reader.read("model"), DamagedCheckpoint);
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
  fs::rename(folder / "notes", folder / "c.partial");
  write_checkpoint(folder / "c", sample_checkpoint(1));
  CHECK(test::names_in(folder / "c.partial") == Names{"today.txt"});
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
