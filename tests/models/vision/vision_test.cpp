#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "launch/tasks/image/image_settings.h"
#include "launch/trainer/config/run_config.h"
#include "models/vision/vit.h"
#include "platform/attention/grid.h"
#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/parameters/gradients.h"
#include "tests/encodings/plugged.h"
#include "tests/support/devices.h"

namespace phasor::test {
namespace {

using Words = std::vector<std::string>;

const Words kSmallVit{"model.preset=vit-tiny", "model.layers=3", "model.heads=2", "model.width=32"};
const Words kSmallSwin{"model.preset=swin-tiny", "model.depths=[2, 2]", "model.heads=1",
                       "model.width=16", "model.window=3"};
const Words kLikeClip{"model.embedding_norm=true", "model.patch_bias=false",
                      "model.activation=gelu_quick"};
const Words kLikeEva{"model.inner_norms=true",   "model.norms_after=true",
                     "model.activation=swiglu",  "model.mlp_width=85",
                     "encoding.name=rope_axial", "encoding.span=16",
                     "model.drop_path=0.2"};

Words plus(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Of 5 classes, for 24 pixels in patches of 4, with all weights far from their initial values.
struct Seer {
  explicit Seer(const Words& settings, at::Device device = at::kCPU,
                at::ScalarType precision = at::kFloat)
      : config(parse_overrides(plus({"model.patch_size=4", "model.layer_scale=0.5"}, settings)),
               "the test"),
        model(make_image_model(config.of<ImageSettings>().model, 5, {24, 24}, config.encoding,
                               config.config)) {
    ParameterStore& store = model->parameters();
    // Small buckets, which a gradient that comes late would find closed.
    store.allocate(device, precision, {}, 1024);
    store.initialize(0);
    for (const auto& [name, values] : store.views(store.master())) {
      values.add_(random_normal(values.sizes(), RandomKey(1).with(name)).to(device), 0.1);
    }
    store.refresh_compute_weights();
  }

  at::Tensor logits(const at::Tensor& patches, const Mode& mode = {}) {
    return model->logits(patches.to(model->parameters().device(), model->precision()), mode,
                         extras);
  }

  /// Of all parameters in their order, for a loss with the encodings' terms.
  at::Tensor gradient(bool activation_checkpointing, double dropout = 0.1) {
    ParameterStore& store = model->parameters();
    Gradients gradients(store, make_collective({}, store.device()));
    const at::Tensor positions = at::arange(4).to(store.device());
    at::Tensor loss =
        logits(noise({4, 5, 7, 48}), {dropout, RandomKey(2), positions, activation_checkpointing})
            .square()
            .mean();
    for (const auto& [term, sum] : extras.losses) loss = loss + (sum / 140);
    gradients.accumulate(true, [&] { loss.backward(); });
    TensorList all;
    for (const auto& [name, own] : store.views(gradients.sums())) {
      CAPTURE(name);
      // Only the class token leaves a ViT's last block, and it gets no bias.
      if (name != "encoding.rpb.2.table") CHECK(own.abs().max().item<double>() > 0);
      all.push_back(own.flatten());
    }
    return at::cat(all);
  }

  RunConfig config;
  std::unique_ptr<ImageModel> model;
  PassExtras extras;
};

void check_gradients(at::Device device) {
  const Words mixed{"encoding.name=rope_mixed+rpb+learned", "model.drop_path=0.2"};
  const Words rolled{"encoding.name=rollpe_multiplexed", "encoding.smoothness=0.1",
                     "model.layer_scale=0"};
  const Words settings = GENERATE_COPY(plus(kSmallVit, mixed), plus(kSmallVit, rolled),
                                       plus(kSmallSwin, mixed), plus(kSmallSwin, rolled),
                                       plus(kSmallVit, kLikeClip), plus(kSmallVit, kLikeEva));
  CAPTURE(settings);
  ops::set_all_fused(false);
  const at::Tensor expected = Seer(settings).gradient(false);
  ops::set_all_fused(true);
  CHECK(relative_gap(Seer(settings, device).gradient(false), expected) < 1e-4);
  CHECK(relative_gap(Seer(settings, device).gradient(true), expected) < 1e-4);
  CHECK(relative_gap(Seer(settings, device, at::kBFloat16).gradient(false), expected) < 0.05);
}

/// Without dropout the norms sum the projections' biases and reorder the windows. A dropout that
/// drops nothing leaves both to separate ops. The grid of 5 by 7 pads the windows.
void check_direct_branches(at::Device device) {
  const Words settings =
      GENERATE(plus(kSmallSwin, {"model.drop_path=0.2"}),
               plus(kSmallSwin, {"model.layer_scale=0", "model.drop_path=0"}), kSmallVit);
  CAPTURE(settings);
  ops::set_all_fused(false);
  const at::Tensor expected = Seer(settings).gradient(false, 1e-12);
  CHECK(relative_gap(Seer(settings, device).gradient(false, 0), expected) < 1e-4);
  ops::set_fused(ops::Op::Norm, true);
  ops::set_fused(ops::Op::Linear, true);
  CHECK(relative_gap(Seer(settings, device).gradient(false, 0), expected) < 1e-4);
  CHECK(relative_gap(Seer(settings, device).gradient(true, 0), expected) < 1e-4);
  ops::set_all_fused(true);
}

/// How often `work` calls each ATen operator, on this thread.
std::map<std::string, int> calls_in(const std::function<void()>& work) {
  static std::map<std::string, int> calls;
  const at::CallbackHandle handle = at::addThreadLocalCallback(at::RecordFunctionCallback(
      [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
        ++calls[call.name()];
        return nullptr;
      }));
  const auto remove = c10::make_scope_exit([&] { at::removeCallback(handle); });
  work();
  return std::exchange(calls, {});
}

}  // namespace

TEST_CASE("presets have as many parameters as timm's models", "[vision]") {
  const std::map<std::string, int64_t> counts{
      {"vit-small", 22'059'496}, {"vit-base", 86'585'320},   {"vit-large", 304'374'760},
      {"swin-tiny", 28'288'354}, {"swin-small", 49'606'258}, {"swin-base", 87'768'224}};
  for (const auto& [preset, count] : counts) {
    const RunConfig config(parse_overrides({"model.preset=" + preset}), "the test");
    const auto model = make_image_model(config.of<ImageSettings>().model, 1000, {224, 224},
                                        config.encoding, config.config);
    CHECK(model->parameters().count() == count);
    // The papers count 4.6 and 4.5 billion multiply-adds per forward. Our last block leaves some
    // out.
    const double billions =
        model->flops_per_token() * static_cast<double>(model->tokens({224, 224})) / 6e9;
    if (preset == "vit-small") CHECK(std::abs(billions - 4.3) < 0.1);
    if (preset == "swin-tiny") CHECK(std::abs(billions - 4.5) < 0.1);
  }
  const RunConfig swin(parse_overrides({"model.preset=swin-tiny", "encoding.name=rope_axial+rpb"}),
                       "the test");
  CHECK(swin.config.value("encoding.rope_axial.base") == Value{50.0});
}

TEST_CASE("fused, recomputed and bf16 gradients of image models follow plain ATen", "[vision]") {
  check_gradients(at::kCPU);
}

TEST_CASE("gradients of image models on a GPU follow plain ATen on the CPU", "[vision][gpu]") {
  check_gradients(gpu_or_skip());
}

TEST_CASE("norms that sum biases and reorder windows give the same gradients", "[vision]") {
  check_direct_branches(at::kCPU);
}

#ifndef PHASOR_CUDA
TEST_CASE("norms that sum biases and reorder windows do so in the emulator", "[vision][emulator]") {
  ops::emulates_cuda = true;
  const auto restore = c10::make_scope_exit([] { ops::emulates_cuda = false; });
  check_direct_branches(at::kCPU);
}
#endif

TEST_CASE("norms that sum biases and reorder windows do so on a GPU", "[vision][gpu]") {
  check_direct_branches(gpu_or_skip());
}

TEST_CASE("Swin copies no tokens into windows, and rope_mixed computes angles once a stage",
          "[vision]") {
  const bool recomputes = GENERATE(false, true);
  Seer swin(plus(kSmallSwin, {"encoding.name=rope_mixed"}));
  auto calls = calls_in([&] { swin.gradient(recomputes, 0); });
  CHECK(calls["aten::index_select"] == 0);
  CHECK(calls["aten::round"] == 2);
  // Dropout needs the attention's output in the stream's order: forward and backward, in 4 blocks.
  CHECK(calls_in([&] { swin.gradient(false); })["aten::index_select"] == 8);
}

TEST_CASE("attention in shifted windows equals masked attention over the whole grid", "[vision]") {
  const int64_t shift = GENERATE(0, 1);
  Layout layout = image_layout({6, 8});
  layout.window = Window{3, 4, shift};
  Plugged plugged({GENERATE("encoding.name=none", "encoding.name=rope_axial+rpb")}, layout);
  const at::Tensor input = noise({2, 48, 32});
  const auto attended = [&](const at::Tensor& tokens, Pass& pass) {
    const at::Tensor heads = tokens.unflatten(2, {2, 16});
    const Site site{pass, 0, tokens};
    return attend(plugged.stack.transform({heads, heads.flip(3)}, site), heads, false, site,
                  plugged.stack)
        .flatten(2);
  };
  const Windows windows({6, 8}, {3, 4}, {shift, shift}, at::kCPU);
  const Tokens one(image_layout({3, 4}), at::kCPU);
  Pass pass{.tokens = one, .spans = windows.spans()};
  const at::Tensor apart =
      attended(windows.partition(ops::to_places(input, windows.order())), pass);
  CHECK(gap(ops::from_places(windows.merge(apart), windows.order()),
            attended(input, plugged.pass)) < 1e-5);
}

TEST_CASE("an image model takes any grid, and 7 by 28 is not 14 by 14", "[vision]") {
  const at::NoGradGuard no_grad;
  const Words family = GENERATE(kSmallVit, kSmallSwin);
  const at::Tensor patches = noise({2, 196, 48});
  for (const std::string name : {"learned", "sinusoidal", "rpb", "rope_axial", "rope_mixed",
                                 "rollpe", "rollpe_continuous"}) {
    CAPTURE(name);
    const Words settings = plus(family, {"encoding.name=" + name});
    Seer used(settings);
    const at::Tensor square = used.logits(patches.unflatten(1, {14, 14}));
    const at::Tensor wide = used.logits(patches.unflatten(1, {7, 28}));
    CHECK(gap(wide, square) > 1e-5);
    CHECK(gap(wide, Seer(settings).logits(patches.unflatten(1, {7, 28}))) == 0);
    CHECK(used.logits(noise({1, 1, 3, 48})).isfinite().all().item<bool>());
  }
}

TEST_CASE("a tower in another store computes the first blocks of the whole ViT", "[vision]") {
  const at::NoGradGuard no_grad;
  const Words settings =
      GENERATE(kLikeClip, kLikeEva, Words{"encoding.name=rope_mixed+rpb+sinusoidal"},
               Words{"encoding.name=rollpe_continuous", "encoding.layers=[0, 2]"});
  CAPTURE(settings);
  Seer whole(plus(plus(kSmallVit, settings), {"model.class_token=false"}));
  const NamedTensors weights = whole.model->parameters().views(whole.model->parameters().master());
  const at::Tensor patches = noise({2, 6, 6, 48});
  const auto features = [&](int64_t layers) {
    ParameterStore store;
    std::optional<Vit> tower;
    store.with_prefix("eye.", [&] {
      tower.emplace(whole.model->options(), layers, Extent{24, 24}, whole.config.encoding,
                    whole.config.config, store);
    });
    for (const char* absent : {"eye.norm", "eye.head"}) CHECK(store.count(absent) == 0);
    CHECK(store.count("eye.blocks") == whole.model->parameters().count("blocks.0") * layers);
    store.freeze([](const std::string&) { return true; });
    store.allocate(at::kCPU, at::kFloat);
    for (const auto& [name, piece] : store.frozen_pieces())
      piece.values.copy_(weights.at(name.substr(4)).flatten());
    return tower->features(patches, {});
  };
  const auto weight = [&](const char* name) { return exact(weights.at(name)); };
  const at::Tensor normed =
      at::layer_norm(exact(features(3)), {32}, weight("norm.weight"), weight("norm.bias"), 1e-6);
  CHECK(gap(at::linear(normed.mean(1), weight("head.weight"), weight("head.bias")),
            whole.logits(patches)) < 1e-5);

  // Without its branches, the last block passes on what enters it.
  const at::Tensor before = features(2);
  CHECK(gap(before, features(3)) > 0.1);
  for (const char* gain : {"blocks.2.attention_gain", "blocks.2.mlp_gain"})
    weights.at(gain).zero_();
  CHECK(gap(before, features(3)) < 1e-5);
}

TEST_CASE("a tower that drops partial patches sees nothing of them", "[vision]") {
  const at::NoGradGuard no_grad;
  const RunConfig config(
      parse_overrides(plus(
          kSmallVit, {"model.patch_size=5", "model.partial_patches=drop", "model.layer_scale=0"})),
      "the test");
  for (int64_t seed = 0; seed < 8; ++seed) {
    const Extent size{5 + (seed * 3), 26 - (seed * 2)};
    ParameterStore store;
    const Vit tower(config.of<ImageSettings>().model, 1, size, config.encoding, config.config,
                    store);
    store.allocate(at::kCPU, at::kFloat);
    store.initialize(seed);
    const Extent grid{size.rows / 5, size.columns / 5};
    CHECK(tower.grid() == grid);
    const at::Tensor pixels =
        (noise({2, size.rows, size.columns, 3}, seed).sigmoid() * 255).to(at::kByte);
    const auto features = [&] {
      return tower.features(ops::patches({pixels}, {}, 5, at::kFloat), {});
    };
    const at::Tensor first = features();
    CHECK(first.sizes().vec() == std::vector<int64_t>{2, grid.area(), 32});
    pixels.slice(1, 5 * grid.rows).zero_();
    pixels.slice(2, 5 * grid.columns).zero_();
    CHECK(gap(features(), first) == 0);
    pixels.select(1, (5 * grid.rows) - 1).zero_();
    CHECK(gap(features(), first) > 1e-3);
  }
}

TEST_CASE("stochastic depth drops a branch of a sample by its position, and only in training",
          "[vision]") {
  const at::NoGradGuard no_grad;
  const at::Tensor kept =
      Mode{.key = RandomKey(1), .positions = at::arange(20000)}.kept(0.25, "a branch");
  CHECK(std::abs(kept.eq(0).to(at::kFloat).mean().item<double>() - 0.25) < 0.01);
  CHECK(std::abs(kept.max().item<double>() - (4.0 / 3)) < 1e-6);

  Seer dropping(plus(kSmallVit, {"model.drop_path=0.5"}));
  const at::Tensor patches = noise({1, 6, 6, 48}).expand({6, -1, -1, -1});
  const at::Tensor all = dropping.logits(patches, {.positions = at::arange(6)});
  CHECK(gap(all[0], all[1]) > 1e-3);
  CHECK(gap(dropping.logits(patches.slice(0, 4), {.positions = at::arange(4, 6)}),
            all.slice(0, 4)) < 1e-5);
  CHECK(gap(dropping.logits(patches), Seer(kSmallVit).logits(patches)) == 0);
}

}  // namespace phasor::test
