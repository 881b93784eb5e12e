#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/e2e/job.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;

}  // namespace

TEST_CASE("each sharding mode follows unsharded training, and loads the others",
          "[sharding][.slow]") {
  const SmallRun small;
  const Arguments common{"train.micro_batch=1", "schedule.name=constant",
                         "schedule.warmup_steps=0"};
  const Losses plain = small.train("plain", common, 3);
  for (const std::string mode : {"optimizer", "gradients"}) {
    CAPTURE(mode);
    CHECK(largest_gap(small.train(mode, joined(common, {"train.shard=" + mode}), 3), plain) < 1e-5);
    CHECK(fs::file_size(small.checkpoint(mode, 20) / "adam_mean-00001-of-00003.safetensors") <
          fs::file_size(small.checkpoint("plain", 20) / "adam_mean.safetensors") * 0.4);
  }
  // Each mode hands over to each other one, on another number of ranks.
  int steps = 2;
  for (const char* mode :
       {"none", "optimizer", "gradients", "none", "gradients", "optimizer", "none"}) {
    const int ranks = 2 + (steps % 2);
    small.train(
        "relay",
        joined(common, {fmt::format("train.shard={}", mode), fmt::format("train.steps={}", steps)}),
        ranks);
    steps += 3;
  }
  CHECK(largest_gap(small.losses("relay"), plain) < 1e-5);
  CHECK_THAT(phasor_output({"eval", small / "gradients"}), ContainsSubstring("1000"));
}

TEST_CASE("a checkpoint taken while ranks hand each other weights holds its step",
          "[sharding][.slow]") {
  const SmallRun small;
  const Arguments settings{"train.exact=true", "train.micro_batch=2", "model.width=128",
                           "train.steps=60",   "checkpoint.every=1",  "checkpoint.keep_last=60"};
  small.train("one", settings);
  small.train("three", joined(settings, {"train.shard=optimizer"}), 3);
  for (int64_t step = 1; step <= 60; ++step) {
    CAPTURE(step);
    CHECK(state_gap(small.checkpoint("three", step), small.checkpoint("one", step)) == 0);
  }
}

TEST_CASE("bf16 exchange, with bf16 weights and recomputing, follows fp32", "[sharding]") {
  const SmallRun small;
  const Losses plain = small.train("plain");
  const double exchanged = largest_gap(small.train("exchanged", {"train.exchange=bf16"}, 2), plain);
  CHECK(exchanged < 2e-3);
  CHECK(exchanged > 2e-6);
  CHECK(largest_gap(
            small.train("all",
                        {"train.exchange=bf16", "train.precision=bf16", "train.shard=gradients",
                         "train.recompute=true", "train.micro_batch=2"},
                        2),
            plain) < 1e-2);
}

TEST_CASE("sharded state falls as one over the ranks, and a dry run predicts memory",
          "[sharding][.slow]") {
  const SmallRun small;
  const auto measure = [&](const std::string& mode, int ranks) {
    const Arguments settings{"model.width=512",     "model.layers=12",
                             "model.heads=8",       "train.steps=2",
                             "eval.tokens=0",       "checkpoint.final=false",
                             "train.micro_batch=1", fmt::format("train.global_batch={}", 4 * ranks),
                             "train.shard=" + mode};
    small.train(mode, settings, ranks);
    const Json results = small.results(mode);
    const Json plan = Json::parse(phasor_output(small.arguments(
        "dry", joined(settings, {"--dry-run", "--json", "--ranks", std::to_string(ranks)}))));
    CAPTURE(mode);
    CHECK_THAT(plan["memory_bytes"], WithinRel(results["peak_memory_bytes"].get<double>(), 0.2));
    CHECK(plan["weight_bytes"] == results["state_bytes"]["weights"]);
    CHECK(plan["gathered_bytes"] == results["state_bytes"]["gathered"]);
    CHECK(plan["optimizer_bytes"] == results["state_bytes"]["optimizer"]);
    CHECK(plan["gradient_bytes"] == results["state_bytes"]["gradients"]);
    return results;
  };
  const Json whole = measure("none", 1);
  const Json halves = measure("optimizer", 2);
  const Json thirds = measure("gradients", 3);
  const auto each = 4 * whole["parameters"].get<double>();
  CHECK_THAT(whole["state_bytes"]["optimizer"], WithinRel(2 * each, 0.01));
  CHECK_THAT(halves["state_bytes"]["optimizer"], WithinRel(2 * each / 2, 0.01));
  CHECK_THAT(thirds["state_bytes"]["optimizer"], WithinRel(2 * each / 3, 0.01));
  CHECK_THAT(thirds["state_bytes"]["gradients"], WithinRel(each / 3, 0.01));
  CHECK(thirds["state_bytes"]["in_flight"] < 4 * (24 << 20));
  CHECK(whole["peak_memory_bytes"].get<double>() - thirds["peak_memory_bytes"].get<double>() >
        0.75 * each);

  const Json quarters = measure("weights", 4);
  // Biases and norms stay whole. A block has 12 matrices of width x width.
  CHECK_THAT(quarters["state_bytes"]["weights"], WithinRel(each / 4, 0.02));
  CHECK_THAT(quarters["state_bytes"]["gradients"], WithinRel(each / 4, 0.01));
  CHECK_THAT(quarters["state_bytes"]["gathered"], WithinRel(2 * 4 * 12.0 * 512 * 512, 0.01));
  CHECK(whole["peak_memory_bytes"].get<double>() - quarters["peak_memory_bytes"].get<double>() >
        2 * each);
}

TEST_CASE("a rank's activations fall with the context ranks, as a dry run predicts",
          "[sharding][.slow]") {
#ifdef __SANITIZE_ADDRESS__
  SKIP("the sanitizer's own memory counts in the peak");
#endif
  const SmallRun small;
  phasor_output({"prepare", "synthetic", "--samples", "2000", "--out", small / "long"});
  const auto peak = [&](int ranks, int64_t length) {
    const std::string run = fmt::format("{}-{}", ranks, length);
    const Arguments settings{"data.path=" + (small / "long").string(),
                             "model.layers=12",
                             "encoding.name=rope",
                             "train.steps=1",
                             "train.global_batch=1",
                             "eval.tokens=0",
                             fmt::format("data.sequence_length={}", length),
                             fmt::format("train.context_ranks={}", ranks)};
    small.train(run, settings, ranks);
    const Json plan = Json::parse(phasor_output(small.arguments(
        "dry", joined(settings, {"--dry-run", "--json", "--ranks", std::to_string(ranks)}))));
    const double measured = small.results(run)["peak_memory_bytes"];
    CHECK_THAT(plan["memory_bytes"], WithinRel(measured, 0.2));
    return measured;
  };
  CHECK(peak(4, 8192) - peak(4, 64) < 0.35 * (peak(1, 8192) - peak(1, 64)));
}

TEST_CASE("an exact run has the same bits on any ranks and with any sharding", "[exact]") {
  const SmallRun small;
  for (const std::string precision : {"fp32", "bf16"}) {
    const Arguments exact{"train.exact=true", "train.micro_batch=2", "optimizer.clip=0.5",
                          "eval.every=10", "train.precision=" + precision};
    const Losses alone = small.train(precision, exact);
    for (const auto& [ranks, mode] : {std::pair{2, "none"}, {3, "optimizer"}, {5, "gradients"}}) {
      if (precision == "bf16" && ranks != 3) continue;
      const std::string run = precision + mode;
      CAPTURE(run);
      CHECK(small.train(run, joined(exact, {fmt::format("train.shard={}", mode)}), ranks) == alone);
      CHECK(small.evaluations(run) == small.evaluations(precision));
      CHECK(state_gap(small.checkpoint(run, 20), small.checkpoint(precision, 20)) == 0);
    }
  }
  CHECK(largest_gap(small.train("ordinary", {"optimizer.clip=0.5"}), small.losses("fp32")) < 1e-4);
}

TEST_CASE("an exact run keeps its threads and micro-batch, and warns of idle ranks", "[exact]") {
  const SmallRun small;
  small.train("run",
              {"train.exact=true", "train.threads=2", "train.micro_batch=4", "train.steps=2"});
  const std::string message =
      small.refusal("run", {"train.exact=true", "train.threads=1", "train.micro_batch=3"});
  CHECK_THAT(message, ContainsSubstring("train.threads: 2 -> 1") &&
                          ContainsSubstring("train.micro_batch: 4 -> 3"));

  const ProcessResult open = run_phasor(
      small.arguments("run", {"train.exact=true", "train.threads=0", "train.steps=3"}), 3);
  CHECK(open.status == 0);
  CHECK_THAT(open.err, ContainsSubstring("2 micro-batches, which leaves some of the 3 ranks idle"));
  CHECK_THAT(read_file(small / "run/config.toml", 1 << 20),
             ContainsSubstring("threads = 2\n") && ContainsSubstring("micro_batch = 4\n"));
  CHECK_THAT(small.refusal("other", {"train.exact=true", "train.exchange=bf16"}),
             ContainsSubstring("cannot be combined"));
}

TEST_CASE("a gradient beyond the range of fixed point stops an exact run", "[exact]") {
  const SmallRun small;
  // The weights grow twentyfold a step, and the gradient leaves the range long before fp32's.
  const Arguments growing{"optimizer.lr=0.1",       "optimizer.weight_decay=210", "train.steps=7",
                          "schedule.name=constant", "train.micro_batch=2",        "eval.tokens=0"};
  CHECK(small.train("ordinary", growing).size() == 7);
  const ProcessResult result = run_phasor(
      small.arguments("exact", joined(growing, {"train.exact=true", "train.max_skips=0"})), 2);
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring("beyond the range of train.exact"));
}

}  // namespace phasor::test
