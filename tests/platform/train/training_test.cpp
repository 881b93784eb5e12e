#include <torch/csrc/autograd/autograd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include "launch/tasks/text/text_objective.h"
#include "launch/tasks/text/text_settings.h"
#include "models/layers/batch_norm.h"
#include "platform/train/loop.h"
#include "tests/support/small_model.h"
#include "tests/support/tensors.h"

namespace phasor::test {
namespace {

using Catch::Matchers::WithinAbs;

/// Records each tensor that is reduced.
struct Recorder final : Collective {
  Recorder() : Collective({}) {}
  Ticket start(CollectiveOp /*op*/, const at::Tensor& tensor) override {
    starts.push_back(tensor.data_ptr());
    return 0;
  }
  Ticket start(const std::vector<Transfer>& /*transfers*/) override {
    FAIL("gradients need no transfer");
    return 0;
  }
  void wait(Ticket /*ticket*/) override {}
  std::vector<void*> starts;
};

struct SameBatches final : BatchSource {
  std::vector<Batch> next() override { return batches; }
  std::vector<Batch> batches;
};

/// Adds the squares of the embeddings and of the queries to the loss.
struct Penalty final : Encoding {
  at::Tensor embed(const at::Tensor& embeddings, Pass& pass) const override {
    pass.add_loss("penalty", embeddings.square().sum());
    return embeddings;
  }
  QueryKey transform(const QueryKey& projected, const Site& site) const override {
    site.pass.add_loss("penalty", projected.query.square().sum());
    return projected;
  }
  std::vector<std::string> loss_terms() const override { return {"penalty"}; }
};

struct StopAt final : StepObserver {
  explicit StopAt(int64_t step) : step(step) {}
  Verdict after_step(const StepReport& report) override {
    return report.step == step ? Verdict::Stop : Verdict::Continue;
  }
  int64_t step;
};

}  // namespace

TEST_CASE("a bucket is reduced once its last use is done, in one order", "[training]") {
  ParameterStore store;
  const Parameter& tied = store.add({"tied", {64}});
  store.add({"unused", {64}});
  const Parameter& middle = store.add({"middle", {64}});
  const Parameter& last = store.add({"last", {64}});
  store.allocate(at::kCPU, at::kFloat, {}, 64);
  const auto recorder = std::make_shared<Recorder>();
  Gradients gradients(store, recorder);
  std::vector<void*> order;
  for (const at::Tensor& sum : gradients.sums()) order.insert(order.begin(), sum.data_ptr());

  std::vector<void*> started_at_middle;
  for (const bool is_last : {false, true}) {
    CHECK(recorder->starts.empty());
    const at::Tensor first = tied.use();
    const at::Tensor inner = first + middle.use();
    inner.register_hook([&](const at::Tensor&) { started_at_middle = recorder->starts; });
    const at::Tensor outer = inner + last.use();
    const at::Tensor loss = (outer + tied.use()).sum();
    gradients.accumulate(is_last, [&] { torch::autograd::backward({loss}); });
  }
  CHECK(started_at_middle == std::vector{order[0]});
  CHECK(recorder->starts == order);
  CHECK(gap(store.views(gradients.sums())["tied"], at::full({64}, 4)) == 0);

  recorder->starts.clear();
  gradients.accumulate(true, [] {});  // a step in which this rank had nothing to do
  CHECK(recorder->starts == order);
}

TEST_CASE("each term is summed and divided once, however unequal the micro-batches", "[training]") {
  SmallModel small({"encoding.name=rope"});
  EncodingChoice choice = small.config.encoding;
  choice.parts.push_back(
      {.build = [](const EncodingSetup&) { return std::make_unique<Penalty>(); }});
  LanguageModel model(small.config.of<TextSettings>().model, SmallModel::kVocabulary,
                      Layout::text(24), choice, small.config.config);
  ParameterStore& store = model.parameters();
  store.allocate(at::kCPU, at::kFloat);
  store.initialize(0);
  Gradients gradients(store, make_collective({}, at::kCPU));

  const at::Tensor ids = random_ids(5, 24);
  const at::Tensor targets = random_ids(5, 24, 1);
  targets[0].slice(0, 2).fill_(kNoTarget);
  targets[4].fill_(kNoTarget);
  const Tokens tokens(Layout::text(24), at::kCPU);
  Pass pass{tokens};
  const at::Tensor logits = model.logits(model.hidden(ids, pass)).flatten(0, 1);
  const at::Tensor entropy =
      at::cross_entropy_loss(logits, targets.flatten(), {}, at::Reduction::Mean, kNoTarget);
  const at::Tensor penalty = pass.losses.at("penalty") / ids.numel();
  gradients.accumulate(true, [&] { torch::autograd::backward({entropy + penalty}); });
  const at::Tensor expected = at::cat(gradients.sums());
  for (const at::Tensor& sum : gradients.sums()) sum.zero_();

  SameBatches source;
  for (const at::Tensor& rows : at::arange(5).split_with_sizes({1, 3, 1})) {
    const at::Tensor own = targets.index_select(0, rows);
    source.batches.push_back(
        {{{"tokens", ids.index_select(0, rows)}, {"targets", own}},
         rows,
         Layout::text(24),
         {{"tokens", own.numel()}, {"targets", own.ge(0).sum().item<int64_t>()}}});
  }
  TextObjective objective(model, 0, 0, /*activation_checkpointing=*/GENERATE(false, true));
  // With these settings the first moment is the gradient.
  Optimizer optimizer({.betas = {0, 0.9}, .clip = 0}, store);
  StopAt stop(1);
  const auto [outcome, last, failure] =
      train({objective, source, gradients, optimizer, {}, 9, {&stop}}, {}, {});
  CHECK(outcome == Outcome::Stopped);
  CHECK(last.position == 5);
  CHECK_THAT(last.terms.at("cross_entropy"), WithinAbs(entropy.item<double>(), 1e-6));
  CHECK_THAT(last.loss, WithinAbs((entropy + penalty).item<double>(), 1e-6));
  const Parts means = store.zero_parts(at::kFloat);
  for (const auto& [name, piece] : store.pieces(means))
    piece.values.copy_(optimizer.state().at("adam_mean").at(name).values);
  CHECK(relative_gap(at::cat(means), expected) < 1e-5);
}

TEST_CASE("a step that is skipped or fails moves neither weights nor running statistics",
          "[training]") {
  struct Flawed final : Objective {
    explicit Flawed(ParameterStore& store) : norm(store, "norm", 4) {}
    std::vector<LossTerm> loss_terms() const override { return {{"sum", "tokens"}}; }
    void forward(const Batch& /*batch*/, Loss& loss) override {
      const at::Tensor output = norm.train(at::arange(8.0).view({2, 4}).to(at::kFloat), nullptr);
      if (++passes == 3) throw std::runtime_error("out of memory");
      loss.add("sum", output.sum() * (passes == 2 ? NAN : 1));
    }
    BatchNormRelu norm;
    int passes = 0;
  };
  ParameterStore store;
  Flawed objective(store);
  store.allocate(at::kCPU, at::kFloat);
  store.initialize(0);
  Gradients gradients(store, make_collective({}, at::kCPU));
  Optimizer optimizer({.lr = 0.25}, store);
  SameBatches source;
  source.batches.push_back({.positions = at::arange(2), .counts = {{"tokens", 2}}});
  const auto [outcome, last, failure] =
      train({objective, source, gradients, optimizer, {.name = "constant"}, 9}, {}, {});
  CHECK(outcome == Outcome::Failed);
  CHECK(last.step == 2);
  CHECK(last.skips == 1);
  CHECK_THROWS_AS(std::rethrow_exception(failure), std::runtime_error);
  // One step of momentum 0.1 towards the columns' means, and one of Adam against the gradient.
  const NamedTensors weights = store.views(store.master());
  CHECK(gap(weights.at("norm.mean"), 0.1 * at::arange(2.0, 6.0)) < 1e-6);
  CHECK(gap(weights.at("norm.bias"), at::full({4}, -0.25)) < 1e-6);
}

TEST_CASE("a schedule warms up, then decays to its final fraction", "[training]") {
  const auto factor = [](const char* name, int64_t step) {
    return Schedule{name, 10, 0.2}.factor(step, 40);
  };
  CHECK(factor("cosine", 1) == 0.1);
  CHECK(factor("cosine", 10) == 1);
  CHECK_THAT(factor("cosine", 20), WithinAbs(0.8, 1e-12));
  CHECK_THAT(factor("linear", 25), WithinAbs(0.6, 1e-12));
  CHECK_THAT(factor("cosine", 40), WithinAbs(0.2, 1e-12));
  CHECK(factor("constant", 40) == 1);
}

TEST_CASE("wsd stays at the peak, then cools down", "[training]") {
  Schedule schedule{.name = "wsd", .warmup_steps = 10, .final_fraction = 0};
  CHECK(schedule.factor(5, 100) == 0.5);
  CHECK(schedule.factor(80, 100) == 1);
  CHECK_THAT(schedule.factor(81, 100), WithinAbs(0.95, 1e-12));
  CHECK(schedule.factor(100, 100) == 0);
  // A fork from the stable phase cools down as a run of that length does, even at once.
  schedule.handover = {78, 1};
  CHECK_THAT(schedule.factor(81, 100), WithinAbs(0.95, 1e-12));
  // A later one has fewer steps for it.
  schedule.handover = {90, 1};
  CHECK_THAT(schedule.factor(91, 100), WithinAbs(0.9, 1e-12));

  schedule = {
      .name = "wsd", .warmup_steps = 10, .final_fraction = 0.2, .power = 2, .decay_steps = 50};
  CHECK_THAT(schedule.factor(75, 100), WithinAbs(0.4, 1e-12));
  // The warm-up shortens a cool-down that would overlap it.
  CHECK_THAT(schedule.factor(20, 30), WithinAbs(0.4, 1e-12));
}

TEST_CASE("a schedule that takes over goes on from the present learning rate", "[training]") {
  const auto factor = [](Schedule::Handover handover, int64_t step) {
    return Schedule{.name = "linear", .warmup_steps = 10, .final_fraction = 0, .handover = handover}
        .factor(step, 110);
  };
  CHECK_THAT(factor({100, 1}, 102), WithinAbs(0.8, 1e-12));     // Decays over the last ten steps.
  CHECK_THAT(factor({5, 0.8}, 6), WithinAbs(0.84, 1e-12));      // Ends its warm-up at step 10.
  CHECK_THAT(factor({20, 0}, 25), WithinAbs(0.85 / 2, 1e-12));  // Warms up again.
  CHECK_THAT(factor({20, 0}, 30), WithinAbs(0.8, 1e-12));

  const RandomKey key(0);
  for (uint64_t trial = 0; trial < 200; ++trial) {
    const auto start = static_cast<int64_t>(1 + key.with("start").below(800, trial));
    const Schedule schedule{.name = trial % 2 == 0 ? "cosine" : "linear",
                            .warmup_steps = 100,
                            .handover = {{start, key.uniform(trial)}}};
    CAPTURE(start, schedule.handover->factor);
    const double steepest = 1.0 / static_cast<double>(start < 100 ? 100 - start : 100);
    CHECK(std::abs(schedule.factor(start + 1, 1000) - schedule.handover->factor) <= steepest);
    CHECK_THAT(schedule.factor(1000, 1000), WithinAbs(0.1, 1e-12));
  }
}

}  // namespace phasor::test
