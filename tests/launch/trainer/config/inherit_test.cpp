#include "launch/trainer/config/inherit.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "launch/trainer/config/run_config.h"
#include "tests/support/folder.h"

namespace phasor::test {

TEST_CASE("rope inherits the base of a stored plug-in only if that shares it", "[config]") {
  // The last two are checkpoints that record no declaration.
  const auto [families, options, base] = GENERATE(table<const char*, const char*, double>({
      {R"({"base": "rotary"})", "", 77},
      {"{}", "pairing = 'halves'", 10000},
      {"null", "pairing = 'halves'", 77},
      {"null", "", 10000},
  }));
  const Folder folder;
  Checkpoint stored{.state = Json::object(), .groups = {{"model", {{"w", at::zeros({1})}}}}};
  if (const Json known = Json::parse(families); !known.is_null())
    stored.state[kOptionFamilies] = known;
  stored.files["config.toml"] =
      fmt::format("task = 'text'\n[encoding]\nname = 'mine'\nbase = 77.0\n{}\n", options);
  write_checkpoint(folder / "stored", stored);
  const RunConfig config(
      parse_overrides({"task=text", "model.preset=gpt2-tiny", "encoding.name=rope",
                       "model.init=" + (folder / "stored").string()}),
      "the test");
  CHECK(config.config.value("encoding.base") == Value{base});
}

}  // namespace phasor::test
