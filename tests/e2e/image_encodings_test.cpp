#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/e2e/small_image_run.h"

namespace phasor::test {

TEST_CASE("jitter is drawn by sample, in training alone", "[image][encodings]") {
  const bool swin = GENERATE(false, true);
  CAPTURE(swin);
  const SmallImageRun small(swin);
  const auto with = [](Arguments settings) {
    settings.insert(settings.begin(),
                    {"encoding.name=rope_dinov3+comrope", "encoding.rope_dinov3.shift=0.5",
                     "encoding.comrope.perturbation=1", "model.dropout=0", "model.drop_path=0",
                     "model.layer_scale=0", "optimizer.name=adamw", "optimizer.lr=0.03",
                     "optimizer.average=0", "schedule.warmup_steps=1", "train.steps=6"});
    return settings;
  };
  const Losses alone = small.train("alone", with({"checkpoint.every=3"}));

  // The second half again, on other ranks and with activation checkpointing.
  fs::copy(small / "alone", small / "resumed", fs::copy_options::recursive);
  fs::remove_all(small.checkpoint("resumed", 6));
  fs::remove(small / "resumed/results.json");
  const Arguments split = with({"train.micro_batch=2", "train.recompute=true"});
  CHECK(largest_gap(small.train("resumed", split, 3), alone) < 2e-6);

  const Arguments still{"encoding.rope_dinov3.shift=0", "encoding.rope_dinov3.rescale=1",
                        "encoding.comrope.perturbation=0"};
  CHECK(largest_gap(small.train("still", with(still)), alone) > 1e-4);
  Arguments evaluate{"eval", small / "alone", "--json", "--set", "train.micro_batch=3"};
  for (const std::string& setting : still) evaluate.insert(evaluate.end(), {"--set", setting});
  CHECK(Json::parse(phasor_output(evaluate)).at("eval").at("loss") ==
        small.results("alone")["eval"]["loss"]);
}

TEST_CASE("a run's score map and its report leave out the keys that a head cannot see",
          "[image][encodings]") {
  const SmallImageRun small;
  small.train("run", {"encoding.name=lookhere", "train.steps=1"});
  const Json scores = read_json(small / "run/scores.json").at("scores");
  CHECK(scores[35][0].is_number());  // The first head looks up and to the left.
  CHECK(scores[0][35].is_null());
  phasor_output({"report", small / "run"});
}

}  // namespace phasor::test
