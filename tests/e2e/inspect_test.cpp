#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "checkpoints/store.h"
#include "tests/checkpoints/sample.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor {
namespace {

using Catch::Matchers::ContainsSubstring;
using test::phasor_mistake;
using test::phasor_output;

Json inspect(const fs::path& path) {
  return Json::parse(phasor_output({"inspect", path, "--json"}));
}

TEST_CASE("inspect describes a checkpoint, and verifying finds a flipped bit", "[inspect]") {
  const test::Folder folder;
  write_checkpoint(folder / "c", test::sample_checkpoint(7, 2.5));
  const Json found = inspect(folder / "c");
  CHECK(found["type"] == "checkpoint");
  CHECK(found["step"] == 7);
  CHECK(found["config"]["seed"] == 1);
  CHECK(found["groups"]["model"] == Json{{"tensors", 1}, {"values", 12}, {"bytes", 48}});
  CHECK_THAT(phasor_output({"inspect", folder / "c", "--verify"}),
             ContainsSubstring("all checksums hold"));

  const fs::path weights = folder / "c/model.safetensors";
  test::flip_bit(weights, fs::file_size(weights) - 1);
  CHECK_THAT(phasor_mistake({"inspect", folder / "c", "--verify"}),
             ContainsSubstring("model.safetensors: damaged"));
}

TEST_CASE("inspect lists a run's checkpoints, damaged ones too, and its last lines", "[inspect]") {
  const test::Folder run;
  CheckpointStore store(run / "checkpoints", {});
  store.save(test::sample_checkpoint(1, 2.5));
  fs::resize_file(store.save(test::sample_checkpoint(2, 3.5)) / "model.safetensors", 100);
  run.write("metrics.jsonl",
            "{\"step\":1,\"loss\":4}\n{\"step\":1,\"eval\":{}}\n{\"step\":2,\"loss\":3}\n{\"st");
  const Json found = inspect(run.path());
  CHECK(found["type"] == "run");
  CHECK(found["last_step"]["step"] == 2);
  CHECK(found["last_eval"]["step"] == 1);
  REQUIRE(found["checkpoints"].size() == 2);
  CHECK(found["checkpoints"][0]["best"] == true);
  CHECK(found["tensors_from"] == (run / "checkpoints/step-00000001").string());
  CHECK_THAT(found["checkpoints"][1]["problem"].get<std::string>(),
             ContainsSubstring("bytes, found 100"));
  CHECK_THAT(phasor_mistake({"inspect", run.path(), "--verify"}),
             ContainsSubstring("step-00000002"));
}

TEST_CASE("inspect lists tensors, with one row for all layers unless asked", "[inspect]") {
  const test::Folder run;
  Checkpoint checkpoint = test::sample_checkpoint(1);
  for (int layer = 0; layer < 200; ++layer)
    checkpoint.groups["model"][fmt::format("blocks.{}.bias", layer)] = at::ones({5}, at::kBFloat16);
  CheckpointStore store(run / "checkpoints", {});
  store.save(test::sample_checkpoint(0));
  const fs::path latest = store.save(checkpoint);

  for (const fs::path& path : {run.path(), latest}) {
    const Json tensors = inspect(path)["tensors"];
    REQUIRE(tensors.size() == 202);
    CHECK(tensors[0] == Json::parse(R"({"group": "adam_mean", "name": "w", "dtype": "F32",
                                        "shape": [4, 3], "values": 12})"));
    CHECK_THAT(phasor_output({"inspect", path}),
               ContainsSubstring("    name                  dtype  shape   elements\n"
                                 "    blocks.*.bias (x200)  BF16   [5]            5\n"
                                 "    w                     F32    [4, 3]        12\n"));
  }
  CHECK(inspect(run.path())["tensors_from"] == latest.string());
  const std::string all = phasor_output({"inspect", latest, "--all-tensors"});
  CHECK_THAT(all, ContainsSubstring("adam_mean/w ") && ContainsSubstring("blocks.199.bias "));
  CHECK(all.find("blocks.9.bias") < all.find("blocks.10.bias"));
}

TEST_CASE("inspect reads only the header of a safetensors file, and escapes names", "[inspect]") {
  const test::Folder folder;
  std::string header =
      R"({"a\n\u001b[2J":{"dtype":"U8","shape":[1048576,65536],"data_offsets":[0,68719476736]}})";
  header.resize(128, ' ');
  const fs::path file =
      folder.write("huge.safetensors", std::string("\x80\0\0\0\0\0\0\0", 8) + header);
  CHECK_THAT(phasor_mistake({"inspect", file}), ContainsSubstring("cut short"));
  fs::resize_file(file, 136 + 68719476736);  // Sparse.
  CHECK_THAT(phasor_output({"inspect", file}),
             ContainsSubstring(R"(a\n\u001b[2J  U8     [1048576, 65536]  68719476736)"));
  CHECK(inspect(file)["tensors"][0]["name"] == "a\n\x1B[2J");
  CHECK_THAT(phasor_mistake({"inspect", file, "--verify"}), ContainsSubstring("no checksums"));
}

TEST_CASE("inspect tells a data set from other folders", "[inspect]") {
  const test::Folder folder;
  phasor_output({"prepare", "synthetic", "--out", folder / "data"});
  const Json found = inspect(folder / "data");
  CHECK(found["type"] == "dataset");
  CHECK(found["fingerprint"] == read_json(folder / "data/manifest.json")["fingerprint"]);
  CHECK_THAT(phasor_mistake({"inspect", folder.path()}), ContainsSubstring("none of them"));
}

}  // namespace
}  // namespace phasor
