#include "tests/e2e/layouts.h"

#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/e2e/gpu_ranks.h"
#include "tests/e2e/small_dense_run.h"
#include "tests/e2e/small_diagnostic_run.h"
#include "tests/e2e/small_video_run.h"
#include "tests/support/small_model.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// One key head for four query heads, masked documents, and a length that no group divides.
const Arguments kAwkward{"model.preset=llama-tiny", "model.heads=4", "model.key_heads=1",
                         "data.documents=masked", "data.sequence_length=29"};

}  // namespace

TEST_CASE("sharded weights and context ranks follow one rank", "[layouts]") {
  const SmallRun small;
  OneRankRuns(small, {{"train.micro_batch=2"}, joined(kAwkward, {"encoding.name=rope"})},
              {"train.steps=4", "eval.tokens=200"})
      .check_followed_by({kShardWeights, "train.context_ranks=2"}, 2);
}

TEST_CASE("each layout of four ranks follows one rank on text", "[layouts][.slow]") {
  const SmallRun small;
  std::vector<Arguments> variants;
  for (const std::string name : {"rope", "carope", "fox", "t5", "window"}) {
    variants.push_back(joined(name == "carope" || name == "t5" ? Arguments() : kAwkward,
                              {"encoding.name=" + name}));
  }
  variants.back().emplace_back("encoding.size=5");
  OneRankRuns runs(small, variants, {"eval.tokens=200"});
  for (const Arguments& layout : kLayoutsOfFour) runs.check_followed_by(layout, 4);
}

TEST_CASE("each layout of four ranks follows one rank on video", "[layouts][video][.slow]") {
  const SmallVideoRun small;
  OneRankRuns runs(small, {{}}, {"train.steps=20", "optimizer.lr=3e-3"});
  for (const Arguments& layout : kLayoutsOfFour) runs.check_followed_by(layout, 4);
}

TEST_CASE("every encoding for text works with context ranks", "[layouts][.slow]") {
  const SmallRun small;
  // All documents of the data are longer than a sample, but some samples hold the end of one.
  OneRankRuns(
      small, encoding_settings(),
      {"train.steps=3", "data.sequence_length=26", "eval.tokens=100", "schedule.warmup_steps=0"})
      .check_followed_by({"train.context_ranks=3", kShardWeights}, 3);
}

TEST_CASE("context ranks follow one rank at any length", "[layouts][.slow]") {
  const SmallRun small;
  std::vector<Arguments> lengths;
  for (int length = 1; length <= 17; ++length)
    lengths.push_back({fmt::format("data.sequence_length={}", length)});
  OneRankRuns runs(small, lengths, {"train.steps=2", "schedule.warmup_steps=0", "eval.tokens=40"});
  for (const int ranks : {3, 4})
    runs.check_followed_by({fmt::format("train.context_ranks={}", ranks)}, ranks);
}

TEST_CASE("adapters, untied tables, Muon, LAMB and an EMA work in any layout", "[layouts][.slow]") {
  const SmallRun small;
  OneRankRuns runs(small,
                   {{"lora.rank=2"},
                    {"model.preset=llama-tiny", "encoding.name=rope", "model.key_heads=1",
                     "model.tied=false", "train.micro_batch=1"},
                    {"optimizer.name=muon"},
                    {"optimizer.name=lamb", "optimizer.average=0.9"},
                    {"data.sequence_length=2", "eval.tokens=20"}},
                   {"train.steps=6", "eval.tokens=200"});
  runs.check_followed_by({kShardWeights}, 3);
  runs.check_followed_by({kShardWeights, "train.shard_ranks=2", "train.context_ranks=4"}, 4);
}

TEST_CASE("every evaluation of text works in any layout", "[layouts][.slow]") {
  const SmallRun small;
  small.train("judge", {"train.steps=1"});
  small.write("choices.jsonl", R"({"ctx": "a", "endings": ["ZZZ", "abc"], "label": 1})");
  small.write("words.jsonl", R"({"text": "ab cd"})");
  OneRankRuns(small,
              {{"eval.lengths=[32, 75]", "eval.stride=24", "eval.documents=1",
                "eval.judge=" + (small / "judge").string()},
               {"eval.lengths=[600]", "eval.passkey_trials=1", "eval.passkey_depths=[0,1]",
                "eval.ruler_trials=3", "eval.ruler_batch=2", "eval.ruler_tasks=fwe",
                "eval.choices=choices.jsonl", "eval.questions=words.jsonl"}},
              {"train.steps=2", "eval.tokens=600"})
      .check_followed_by({kShardWeights, "train.context_ranks=2"}, 4);
  const SmallDiagnosticRun flips;
  OneRankRuns(flips, {{}}).check_followed_by({kShardWeights, "train.context_ranks=2"}, 4);
}

TEST_CASE("each stage of video works in any layout", "[layouts][video][.slow]") {
  const SmallVideoRun small;
  OneRankRuns runs(small,
                   {{"train.frozen=['tower','language']", "eval.record_frames=[2]"},
                    {"train.frozen=[]", "encoding.name=carope", "train.recompute=true"},
                    {"lora.rank=2", "data.sequence_length=33"},
                    {"data.feature_cache=cache"}},
                   {"train.steps=4", "optimizer.lr=3e-3"});
  fs::remove_all(small / "cache");
  runs.check_followed_by({kShardWeights}, 3);
  runs.check_followed_by({kShardWeights, "train.context_ranks=2"}, 4);
}

TEST_CASE("models of images train with sharded weights", "[layouts][.slow]") {
  const auto check = [](const SmallRun& small) {
    OneRankRuns(small, {{"train.steps=3"}}).check_followed_by({kShardWeights}, 3, 1e-4);
  };
  check(SmallImageRun(/*swin=*/false));
  check(SmallImageRun(/*swin=*/true));
  for (const char* head : {"upernet", "mask2former", "dino"}) {
    CAPTURE(head);
    check(SmallDenseRun(head));
  }
}

TEST_CASE("a run goes on from any layout in any other", "[layouts][resume][.slow]") {
  const SmallVideoRun small;
  const Arguments common{"schedule.name=constant", "schedule.warmup_steps=0", "optimizer.lr=3e-3",
                         "optimizer.average=0.9"};
  int steps = 0;
  const auto go_on = [&](const Arguments& layout, int ranks) {
    small.train("relay",
                joined(joined(common, layout), {fmt::format("train.steps={}", steps += 2)}), ranks);
  };
  go_on({kShardWeights}, 3);
  go_on({"train.context_ranks=2"}, 2);
  go_on({kShardWeights, "train.shard_ranks=2"}, 4);
  go_on({}, 1);
  go_on({kShardWeights, "train.context_ranks=3"}, 3);
  go_on({kShardWeights}, 2);
  CHECK(largest_gap(small.losses("relay"), small.train("one", common)) < 1e-5);
  CHECK(state_gap(small.checkpoint("relay", 12), small.checkpoint("one", 12)) < 1e-3);
}

TEST_CASE("sharded frozen weights are stored once", "[layouts]") {
  const SmallRun small;
  small.train("run", {kShardWeights, "lora.rank=2", "train.steps=2", "checkpoint.every=1"}, 2);
  const std::string file = "frozen-00001-of-00002.safetensors";
  CHECK(fs::equivalent(small.checkpoint("run", 1) / file, small.checkpoint("run", 2) / file));
  small.train("one", {"lora.rank=2", "train.steps=2"});
  CHECK(state_gap(small.checkpoint("run", 2), small.checkpoint("one", 2)) < 1e-5);
}

TEST_CASE("a stored model is evaluated and sampled in any layout", "[layouts][.slow]") {
  const SmallRun small;
  small.train("run", {kShardWeights, "train.context_ranks=2", "train.steps=5"}, 2);
  const auto in_layout = [&](Arguments words, const Arguments& layout, int ranks) {
    for (const std::string& setting : layout) words.insert(words.end(), {"--set", setting});
    return phasor_output(words, ranks);
  };
  const Arguments eval{"eval", small / "run", "--json"};
  const Arguments generate{"generate", small / "run", "--prompt", "abcde", "--tokens", "9"};
  const Json scores = Json::parse(in_layout(eval, {}, 1))["eval"];
  const std::string text = in_layout(generate, {}, 1);
  for (const Arguments& layout :
       {Arguments{kShardWeights}, {kShardWeights, "train.context_ranks=2"}}) {
    check_same_scores(Json::parse(in_layout(eval, layout, 4))["eval"], scores, 1e-5);
    CHECK(in_layout(generate, layout, 4) == text);
  }
}

TEST_CASE("an exact run keeps its bits for as long as it keeps its context ranks",
          "[layouts][exact][.slow]") {
  const SmallRun small;
  const Arguments exact{"train.exact=true", "train.micro_batch=2", "train.steps=6"};
  OneRankRuns whole(small, {{}, {"optimizer.name=muon", "train.precision=bf16"}}, exact);
  whole.check_followed_by({kShardWeights}, 3, 0);
  whole.check_followed_by({kShardWeights, "train.shard_ranks=2"}, 4, 0);

  const Arguments split = joined(exact, {"train.context_ranks=3"});
  const Losses three = small.train("three", split, 3);
  CHECK(small.train("six", joined(split, {kShardWeights}), 6) == three);
  CHECK(small.evaluations("six") == small.evaluations("three"));
  CHECK(state_gap(small.checkpoint("six", 6), small.checkpoint("three", 6)) == 0);
  CHECK_THAT(small.refusal("three", joined(exact, {"train.steps=9"})),
             ContainsSubstring("train.context_ranks: 3 -> 1"));
}

TEST_CASE("a layout that cannot work is refused", "[layouts]") {
  const SmallRun small;
  const auto refusal = [&](const Arguments& settings, const char* ranks) {
    return small.refusal("run", joined(settings, {"--dry-run", "--ranks", ranks}));
  };
  CHECK_THAT(small.refusal("run", {"train.context_ranks=2"}), ContainsSubstring("with mpirun"));
  CHECK_THAT(refusal({"train.context_ranks=4"}, "6"), ContainsSubstring("the run's 6 ranks"));
  CHECK_THAT(refusal({kShardWeights, "train.shard_ranks=4"}, "6"),
             ContainsSubstring("train.shard_ranks = 4 does not divide"));
  CHECK_THAT(refusal({kShardWeights, "train.shard_ranks=3", "train.context_ranks=2"}, "6"),
             ContainsSubstring("neither divides"));
  CHECK_THAT(SmallImageRun().refusal("run", {"train.context_ranks=2", "--dry-run", "--ranks", "2"}),
             ContainsSubstring("text and video"));
}

TEST_CASE("sharded weights and context ranks on GPUs follow the CPU", "[layouts][gpu][first]") {
  gpu_or_skip();
  const auto check = [](const SmallRun& small, const std::vector<Arguments>& variants) {
    const OneRankRuns runs(small, variants,
                           {"train.steps=2", "train.precision=fp32", "optimizer.lr=1e-3"});
    const Arguments layout{kOnGpu, kShardWeights, "train.context_ranks=2"};
    run_on_gpu(on_gpu_ranks(runs.sweep("split", joined(layout, {"train.shard_ranks=2"}), 4), 4));
    runs.compare("split", 1e-4, 1e-3);
    run_on_gpu(on_gpu_ranks(runs.sweep("bf16", joined(layout, {"train.precision=bf16"}), 2)));
    for (size_t i = 0; i < variants.size(); ++i) {
      CHECK(largest_gap(small.losses(fmt::format("bf16/v{}", i)),
                        small.losses(fmt::format("one/v{}", i))) < 5e-2);
    }
  };
  check(SmallRun(), {{"eval.tokens=64", "train.recompute=true"},
                     {"eval.tokens=64", "encoding.name=rope", "train.micro_batch=1"},
                     joined(kAwkward, {"eval.tokens=64", "encoding.name=fox+t5", "lora.rank=2"})});
  check(SmallVideoRun(), {{"eval.records=2"}});
}

}  // namespace phasor::test
