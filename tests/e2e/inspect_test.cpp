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
  CHECK_THAT(found["checkpoints"][1]["problem"].get<std::string>(),
             ContainsSubstring("bytes, found 100"));
  CHECK_THAT(phasor_mistake({"inspect", run.path(), "--verify"}),
             ContainsSubstring("step-00000002"));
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
