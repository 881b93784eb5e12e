#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

#include "checkpoints/checkpoint.h"
#include "datasets/shards/dataset.h"
#include "platform/config/settings.h"
#include "platform/core/json.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// What an earlier build stored; see tests/fixtures/make.sh.
struct Fixtures : Folder {
  explicit Fixtures(const fs::path& archive) {
    REQUIRE(Process({"env", "-C", path(), "cmake", "-E", "tar", "xf", archive}).wait().status == 0);
  }
};

std::set<fs::path> fixture_archives() {
  std::set<fs::path> archives;
  for (const auto& entry : fs::directory_iterator(source_folder() / "tests/fixtures")) {
    if (entry.path().extension() == ".xz") archives.insert(entry.path());
  }
  REQUIRE(!archives.empty());
  return archives;
}

}  // namespace

TEST_CASE("data, runs and sweeps of every release open and go on", "[formats]") {
  for (const fs::path& archive : fixture_archives()) {
    const Fixtures stored(archive);
    for (const auto& data : fs::directory_iterator(stored / "data"))
      CHECK(describe_dataset(data.path(), /*verify=*/true)["splits"]["train"]["records"] > 0);
    for (const auto& entry : fs::directory_iterator(stored / "runs")) {
      const fs::path& run = entry.path();
      CAPTURE(archive, run);
      verify_checkpoint(find_checkpoint(run));
      const fs::path data =
          stored / "data" / plain_text(read_settings(run / "config.toml").at("task").value);
      const ProcessResult resumed = run_phasor({"train", run / "config.toml", "--out", run, "--set",
                                                "data.path=" + data.string(), "--json"});
      INFO(resumed.err);
      REQUIRE(resumed.status == 0);
      CHECK_THAT(resumed.err, ContainsSubstring("step-00000002"));
      const Json results = Json::parse(resumed.out);
      const Json expected = read_json(stored / "expected" / (run.filename() += ".json"));
      // The ranks and the processor differ.
      for (const Json::json_pointer& loss : {"/loss"_json_pointer, "/eval/loss"_json_pointer})
        CHECK(results.at(loss).get<double>() ==
              Catch::Approx(expected.at(loss).get<double>()).epsilon(2e-3));
    }
    CHECK_THAT(phasor_output({"report", stored / "sweep"}),
               ContainsSubstring("Differences from rope"));
  }
}

TEST_CASE("a stored tuned sweep keeps its choices and figures", "[formats]") {
  const Fixtures stored(source_folder() / "tests/fixtures/release-0.3.0.tar.xz");
  const Json before = read_json(stored / "expected/sweep-tuned.json").at("arms");
  const Json now = Json::parse(phasor_output({"report", stored / "sweep-tuned", "--json"}))["arms"];
  REQUIRE(now.size() == 2);
  for (size_t arm = 0; arm < now.size(); ++arm) {
    for (const char* field :
         {"/label", "/tuning", "/figures/loss@64/mean", "/figures/loss@64/count"})
      CHECK(now[arm].at(Json::json_pointer(field)) == before.at(arm).at(Json::json_pointer(field)));
  }
}

TEST_CASE("a run and a sweep go on with the defaults that they started with", "[formats]") {
  const Fixtures stored(source_folder() / "tests/fixtures/defaults/0.2.0.tar.xz");
  phasor_output({"train", stored / "run.toml", "--out", stored / "run"});
  phasor_output({"sweep", stored / "sweep.toml", "--out", stored / "sweep"});
  for (const fs::path run : {"run", "sweep/plain,seed=1", "sweep/waves,seed=1"}) {
    CAPTURE(run);
    const Json results = read_json(stored / run / "results.json");
    const Json expected = read_json(stored / "expected" / (run.filename() += ".json"));
    CHECK(results["encoding"] == expected["encoding"]);
    for (const Json::json_pointer& loss : {"/loss"_json_pointer, "/eval/loss"_json_pointer})
      CHECK(results.at(loss).get<double>() ==
            Catch::Approx(expected.at(loss).get<double>()).epsilon(1e-3));
  }
  CHECK(Json::parse(phasor_output({"report", stored / "sweep", "--json"}))["arms"].size() == 2);

  // The same config in a new folder has today's defaults.
  const Json plan = Json::parse(phasor_output(
      {"train", stored / "run.toml", "--dry-run", "--json", "--set", "schedule.power=1"}));
  CHECK(plan["encoding"] == "rope");
  CHECK(plan["warmup_steps"] == 2);
}

TEST_CASE("image models of release 0.2.0 keep the distance that their alibi had", "[formats]") {
  const Fixtures stored(source_folder() / "tests/fixtures/defaults/0.2.0-alibi.tar.xz");
  const auto json_of = [](Arguments arguments) {
    arguments.emplace_back("--json");
    return Json::parse(phasor_output(arguments));
  };
  const auto is_as_before = [&](const Json& loss, const std::string& run) {
    const Json expected = read_json(stored / "expected" / (run + ".json"))["eval"]["loss"];
    return loss.get<double>() == Catch::Approx(expected.get<double>()).epsilon(1e-4);
  };
  const auto distance_in = [&](const std::string& run, const std::string& setting) {
    phasor_output({"train", stored / "image.toml", "--out", stored / run, "--set", setting});
    return plain_text(read_settings(stored / run / "config.toml").at("encoding.distance").value);
  };

  const std::string data = "data.path=" + (stored / "data/image").string();
  Arguments evaluate{"eval", stored / "first", "--set", data};
  CHECK(is_as_before(json_of(evaluate)["eval"]["loss"], "image"));
  evaluate.insert(evaluate.end(), {"--set", "encoding.distance=euclidean"});
  CHECK_FALSE(is_as_before(json_of(evaluate)["eval"]["loss"], "image"));

  CHECK(distance_in("image", "encoding.name=alibi") == "raster");
  CHECK(is_as_before(read_json(stored / "image/results.json")["eval"]["loss"], "image"));
  CHECK(is_as_before(
      json_of({"train", stored / "video.toml", "--out", stored / "video"})["eval"]["loss"],
      "video"));
  CHECK(
      plain_text(
          read_settings(stored / "video/config.toml").at("tower.encoding.alibi.distance").value) ==
      "raster");
  CHECK(distance_in("tuned", "model.init=" + (stored / "first").string()) == "raster");

  // That release's exports lack the key too. Weights from elsewhere get today's default.
  phasor_output({"export", stored / "first", "--out", stored / "exported", "--format", "timm"});
  Json described = read_json(stored / "exported/config.json");
  const auto imported_distance = [&](const std::string& out) {
    write_json(stored / "exported/config.json", described);
    phasor_output(
        {"import", stored / "exported", "--out", stored / out, "--set", "encoding.name=alibi"});
    return plain_text(read_settings(stored / out / "config.toml").at("encoding.distance").value);
  };
  REQUIRE(described.at("phasor").erase("encoding.distance") == 1);
  CHECK(imported_distance("own") == "raster");
  described.erase("phasor");
  CHECK(imported_distance("foreign") == "euclidean");

  CHECK(distance_in("new", "encoding.name=alibi") == "euclidean");
  CHECK(json_of({"report", stored / "first", stored / "new"})["arms"].size() == 2);
}

TEST_CASE("a newer version of each format is refused by name", "[formats]") {
  const auto [command, folder, file, format] =
      GENERATE(table<std::string, std::string, std::string, std::string>(
          {{"inspect", "data/text", "manifest.json", "phasor-dataset"},
           {"generate", "runs/text/checkpoints/step-00000002", "manifest.json",
            "phasor-checkpoint"},
           {"inspect", "runs/text", "run.json", "phasor-run"},
           {"report", "sweep", "sweep.json", "phasor-sweep"}}));
  const Fixtures stored(*fixture_archives().rbegin());
  Json json = read_json(stored / folder / file);
  json["version"] = 99;
  write_json(stored / folder / file, json);
  CHECK_THAT(phasor_mistake({command, stored / folder}),
             ContainsSubstring(format) && ContainsSubstring("version 99"));
}

}  // namespace phasor::test
