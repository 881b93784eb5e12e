#include <catch2/generators/catch_generators.hpp>

#include "launch/sweep/grid.h"
#include "launch/trainer/config/run_config.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Each list of assignments goes over those before it.
RunConfig layered(const std::vector<Arguments>& levels) {
  Settings settings = parse_overrides({"model.preset=gpt2-tiny"});
  for (const Arguments& level : levels) settings = overlay(settings, parse_overrides(level));
  return {settings, "test"};
}

std::string value_in(const RunConfig& config, const std::string& key) {
  return plain_text(config.config.value(key).value_or(Value{"not set"}));
}

}  // namespace

TEST_CASE("another trainer's name for a key leads to Phasor's", "[config]") {
  const auto mistake = GENERATE(table<std::string, std::string>(
      {{"train.batch_size=8", "train.global_batch"},
       {"optimizer.learning_rate=0.1", "optimizer.lr"},
       {"train.learning_rate=0.1", "optimizer.lr"},
       {"data.seq_len=8", "data.sequence_length"},
       {"optimizer.ema=0.9", "optimizer.average"},
       {"schedule.warmup=8", "schedule.warmup_steps"},
       {"train.grad_accum=8", "train.micro_batch"},
       {"encoding.name=yarn", R"(encoding.name = "rope" and encoding.scaling = "yarn")"},
       {"encoding.name=NoPE", "Phasor calls it none"},
       {"train.stepz=8", "the nearest is train.steps"},
       {"model.key_heads=2", "another model (llama-tiny, "},
       {"augment.mixup=1", "another task (image), not of text"}}));
  REQUIRE_REFUSED(layered({{std::get<0>(mistake)}}), std::get<1>(mistake));
}

TEST_CASE("a key that is like none gets no suggestion", "[config]") {
  REQUIRE_THROWS_WITH(layered({{"train.use_wandb=true"}}),
                      ContainsSubstring("unknown key") && !ContainsSubstring("nearest"));
}

TEST_CASE("a setting without effect is refused, unless a later one has turned it off", "[config]") {
  REQUIRE_REFUSED(layered({{"schedule.power=2"}}), R"(no effect without schedule.name = "linear")");
  REQUIRE_REFUSED(layered({{"schedule.power=2"}, {"schedule.warmup_steps=5"}}), "no effect");
  REQUIRE_REFUSED(layered({{"schedule.name=cosine"}, {"schedule.power=2"}}), "no effect");
  REQUIRE_REFUSED(layered({{"lora.alpha=32"}}), "no effect without lora.rank");
  REQUIRE_REFUSED(layered({{"model.preset=vit-tiny", "augment.padding=2"}}), "no effect");
  CHECK(layered({{"schedule.power=2"}, {"schedule.name=cosine"}}).schedule.name == "cosine");
  CHECK(layered({{"schedule.power=1"}}).schedule.power == 1);
}

TEST_CASE("options of a replaced encoding fall away, or go to its kin", "[config]") {
  const Arguments rope{"encoding.name=rope", "encoding.base=500", "encoding.pairing=halves"};
  const auto base_with = [&](const std::string& name, const std::string& key = "encoding.base") {
    return value_in(layered({rope, {"encoding.name=" + name}}), key);
  };
  CHECK(base_with("alibi") == "not set");
  CHECK(base_with("sinusoidal") == "10000");
  CHECK(base_with("vrope") == "500");
  CHECK(base_with("rope+sinusoidal", "encoding.rope.base") == "500");
  CHECK(base_with("rope+sinusoidal", "encoding.sinusoidal.base") == "10000");
  REQUIRE_REFUSED(layered({rope, {"encoding.name=alibi", "encoding.base=5"}}), "unknown key");
  REQUIRE_REFUSED(layered({{"encoding.name=rope", "encoding.bsae=5"}, {"encoding.name=alibi"}}),
                  "unknown key encoding.bsae");
  REQUIRE_REFUSED(layered({{"encoding.name=rope", "encoding.sinusoidal.scale=2"}}), "unknown key");
}

TEST_CASE("sinusoidal's scale suits the embeddings that it is added to", "[config]") {
  const auto scale = [](const std::string& preset) {
    return value_in(layered({{"model.preset=" + preset, "encoding.name=sinusoidal"}}),
                    "encoding.scale");
  };
  CHECK(scale("gpt2-small") == "0.05");
  CHECK(scale("llama-tiny") == "0.05");
  CHECK(scale("vit-small") == "1");
  CHECK(value_in(read_run_config("fineweb-edu/tiny-sinusoidal", {}), "encoding.scale") == "0.1");
  for (const Point& point : read_sweep("fineweb-edu/table", {"seed=0"}).points) {
    CHECK(value_in(RunConfig(point.settings, "test"), "encoding.scale") ==
          (point.coordinates.at("encoding.name") == "sinusoidal" ? "0.1" : "not set"));
  }
}

TEST_CASE("a tower is frozen by default only if it has weights", "[config]") {
  const Arguments video{"task=video", "model.preset=llama-tiny"};
  CHECK(layered({video}).config.value("train.frozen") == Value{Value::List{}});
  CHECK(layered({video, {"model.tower=absent"}}).config.value("train.frozen") ==
        Value{Value::List{{"tower"}}});
}

}  // namespace phasor::test
