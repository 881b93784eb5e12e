#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "launch/trainer/saved_model.h"
#include "models/language/generation.h"
#include "models/language/language_model.h"
#include "tests/datasets/sample_text.h"
#include "tests/e2e/small_run.h"
#include "tests/support/tensors.h"

namespace phasor::test {
namespace {

const LanguageModel& gpt2_of(const SavedModel& saved) {
  return dynamic_cast<const LanguageModel&>(*saved.model);
}

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

/// The loss of each held-out target, one window at a time, from whole logits in float64.
at::Tensor plain_losses(const LanguageModel& model, const fs::path& data, int64_t length) {
  const at::Tensor stream = as_input(model, stored_tokens(data, "val").at(0));
  TensorList losses;
  for (int64_t first = 0; first + 1 < stream.size(1); first += length) {
    const at::Tensor window = stream.slice(1, first, first + length + 1);
    DecodeState state;
    const at::Tensor logits = exact(model.logits(model.decode(window.slice(1, 0, -1), state)));
    losses.push_back(-logits.log_softmax(2).gather(2, window.slice(1, 1).unsqueeze(2)).flatten());
  }
  return at::cat(losses);
}

}  // namespace

TEST_CASE("eval scores each held-out token once, at every length and on any ranks", "[eval]") {
  const SmallRun small;
  small.train("run");
  Devices devices;
  SavedModel saved(small / "run", parse_overrides({"train.device=cpu"}), devices, {});
  saved.load(devices, {});
  for (const int ranks : {1, 3}) {
    const Json found = Json::parse(
        phasor_output({"eval", small / "run", "--json", "--set", "eval.lengths=[32,48,999,2000]",
                       "--set", "train.micro_batch=5", "--set", "train.device=cpu"},
                      ranks))["eval"];
    CHECK_THAT(found["loss"], WithinAbs(small.results("run")["eval"]["loss"], 1e-6));
    CHECK(found["lengths"]["2000"].contains("not_applicable"));
    for (const int64_t length : {32, 48, 999}) {
      const Json& score = found["lengths"][std::to_string(length)];
      const at::Tensor losses = plain_losses(gpt2_of(saved), small / "data", length);
      CHECK(score["tokens"] == 1000);
      CHECK_THAT(score["loss"], WithinAbs(losses.mean().item<double>(), 1e-5));
      CHECK_THAT(score["perplexity"], WithinAbs(losses.mean().exp().item<double>(), 1e-3));
      const at::Tensor place = at::arange(1000).remainder(length);
      for (const Json& bin : score["by_position"]) {
        const at::Tensor inside = losses.masked_select(place.ge(bin["first"].get<int64_t>()) &
                                                       place.le(bin["last"].get<int64_t>()));
        CHECK(bin["tokens"] == inside.numel());
        CHECK_THAT(bin["loss"], WithinAbs(inside.mean().item<double>(), 1e-5));
      }
    }
  }
}

TEST_CASE("a learned table is not stretched to a longer text", "[eval]") {
  const SmallRun small;
  small.train("run", {"encoding.name=learned"});
  const std::string run = small / "run";
  CHECK_THAT(phasor_output({"eval", run, "--set", "eval.lengths=[32,33]"}),
             ContainsSubstring("33   not applicable: the learned table has 32 positions"));
  CHECK_THAT(phasor_mistake({"generate", run, "--tokens", "40"}),
             ContainsSubstring("32 positions"));
  CHECK_THAT(phasor_mistake({"eval", run, "--set", "data.sequence_length=16"}),
             ContainsSubstring("set eval.lengths instead"));
}

TEST_CASE("generate repeats itself for one seed, and at temperature 0 is greedy", "[eval]") {
  const SmallRun small;
  small.train("run");
  const auto tokens = [&](const std::string& option, const std::string& value) {
    return Json::parse(phasor_output({"generate", small / "run", "--prompt", "ab", "--tokens", "12",
                                      "--json", option, value}))["tokens"]
        .get<std::vector<int32_t>>();
  };
  const auto first = tokens("--seed", "1");
  CHECK(tokens("--seed", "1") == first);
  CHECK(tokens("--seed", "2") != first);

  Devices devices;
  SavedModel saved(small / "run", parse_overrides({"train.device=cpu"}), devices, {});
  saved.load(devices, {});
  std::vector<int32_t> text{256, 'a', 'b'};
  for (int i = 0; i < 12; ++i) {
    DecodeState fresh;
    const at::Tensor hidden = gpt2_of(saved).decode(as_input(gpt2_of(saved), text), fresh);
    text.push_back(gpt2_of(saved).logits(hidden)[0][-1].argmax().item<int32_t>());
  }
  CHECK(tokens("--temperature", "0") == std::vector(text.begin() + 3, text.end()));
}

TEST_CASE("sampling follows the softmax of the likeliest tokens", "[eval]") {
  const at::Tensor logits = at::tensor({1.0F, 16.0F, 0.5F, 9.0F}).log();
  std::vector<int> counts(4);
  for (int i = 0; i < 2000; ++i) ++counts[sample_token(logits, {.temperature = 2, .top_k = 3}, i)];
  CHECK(counts[2] == 0);
  CHECK(std::abs(counts[0] - 250) < 60);  // 1 : 4 : 3
  CHECK(std::abs(counts[1] - 1000) < 90);
}

}  // namespace phasor::test
