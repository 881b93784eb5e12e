#include "checkpoints/checkpoint.h"
#include "datasets/image/classification/synthetic.h"
#include "datasets/text/synthetic.h"
#include "launch/sweep/grid.h"
#include "launch/trainer/job_setup.h"
#include "tests/e2e/small_video_run.h"
#include "tests/support/devices.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

NamedTensors weights_at(const SmallRun& small, const std::string& run, int64_t step,
                        const std::string& group = "model") {
  return read_checkpoint(small.checkpoint(run, step), {group}).groups.at(group);
}

/// The first words of the names whose values differ.
std::set<std::string> changed_parts(const NamedTensors& before, const NamedTensors& after) {
  std::set<std::string> parts;
  for (const auto& [name, values] : after) {
    if (before.contains(name) && values.equal(before.at(name))) continue;
    parts.insert(name.find("lora") != std::string::npos ? "lora" : name.substr(0, name.find('.')));
  }
  return parts;
}

void check_exact_video_resume(const Arguments& device, int first_ranks, int later_ranks) {
  const SmallVideoRun small;
  const Arguments exact =
      joined(device, {"train.exact=true", "train.steps=80", "checkpoint.every=5", "eval.every=4",
                      "data.sequence_length=33"});
  const Losses whole = small.train("whole", exact);
  small.train_and_kill("moved", joined(exact, {"train.shard=optimizer"}), first_ranks, 5);
  CHECK(small.train("moved", joined(exact, {"train.shard=gradients"}), later_ranks) == whole);
  CHECK(small.evaluations("moved") == small.evaluations("whole"));
  CHECK(changed_parts(weights_at(small, "whole", 80), weights_at(small, "moved", 80)).empty());
}

}  // namespace

TEST_CASE("an exact video run with cut samples resumes bit for bit on other ranks",
          "[video][resume][.slow]") {
  check_exact_video_resume({}, 2, 3);
}

TEST_CASE("an exact video run resumes bit for bit on a GPU", "[video][gpu]") {
  gpu_or_skip();
  check_exact_video_resume({"train.device=cuda"}, 1, 1);
}

TEST_CASE("records at another number of frames score as for a model that takes so many",
          "[video]") {
  const SmallVideoRun small;
  small.train("two", {"data.frames=2", "data.sequence_length=48", "eval.record_frames=[2, 4]",
                      "train.steps=3"});
  const Json scores = small.results("two")["eval"];
  CHECK(scores["record_frames"]["2"]["loss"] == scores["loss"]);
  small.train("four",
              {"model.init=" + (small / "two").string(), "train.steps=1", "optimizer.lr=1e-30"});
  const double expected = small.results("four")["eval"]["loss"];
  CHECK(std::abs(scores["record_frames"]["4"]["loss"].get<double>() - expected) < 1e-5);
  CHECK(std::abs(scores["loss"].get<double>() - expected) > 1e-4);
  CHECK_THAT(phasor_output({"report", small / "two"}), ContainsSubstring("Answers at 4"));
  CHECK_THAT(small.refusal("many", {"eval.record_frames=[5]"}),
             ContainsSubstring("more than the 4"));
}

TEST_CASE("each stage trains its parts, and frozen weights are stored once", "[video]") {
  const SmallVideoRun small;
  small.train("one", {"train.frozen=['tower','language']", "checkpoint.initial=true",
                      "encoding.base=77", "encoding.layers=[1]"});
  const NamedTensors start = weights_at(small, "one", 0);
  CHECK(changed_parts(start, weights_at(small, "one", 12)) == std::set<std::string>{"connector"});
  CHECK(weights_at(small, "one", 12, "adam_mean").size() == 4);
  CHECK(fs::equivalent(small.checkpoint("one", 0) / "frozen.safetensors",
                       small.checkpoint("one", 12) / "frozen.safetensors"));
  CHECK(small.results("one")["state_bytes"]["optimizer"] < 40'000);

  // The sizes and the encoding's options come from the first stage.
  small.write("small.toml", R"(task = "video"
data = { path = "shapes", frames = 2 }
model.init = "one"
encoding.name = "rope_3d"
train = { steps = 3, global_batch = 4, device = "cpu", threads = 1 }
)");
  small.train("two", {}, 2);
  small.train("adapted",
              {"lora.rank=2", "train.recompute=true", "train.frozen=['tower','language']"});
  const NamedTensors first = weights_at(small, "one", 12);
  CHECK(changed_parts(first, weights_at(small, "two", 3)) ==
        std::set<std::string>{"blocks", "connector", "embedding", "norm"});
  CHECK(changed_parts(first, weights_at(small, "adapted", 3)) ==
        std::set<std::string>{"connector", "lora"});
  CHECK(read_settings(small / "two/config.toml").at("encoding.base").value == Value{77.0});
  CHECK(to_toml(read_settings(small / "two/config.toml").at("encoding.layers").value) == "[1]");
  fs::remove_all(small / "one");
  CHECK(Json::parse(phasor_output({"eval", small / "two", "--set", "train.micro_batch=2", "--set",
                                   "train.threads=1", "--json"}))["eval"] ==
        small.results("two")["eval"]);
}

TEST_CASE("a text run and an image run become the parts of a video model", "[video]") {
  const SmallVideoRun small;
  prepare_synthetic({.out = small / "text", .documents = 3});
  prepare_synthetic_images({.out = small / "squares", .images = 20});
  const auto train = [&](const std::string& run, const std::string& keys,
                         const Arguments& settings = {}) {
    small.write("small.toml",
                keys + "\ntrain = { steps = 1, global_batch = 2, device = 'cpu', threads = 1 }");
    return run_phasor(small.arguments(run, settings));
  };
  train("words",
        "task = 'text'\ndata = { path = 'text', sequence_length = 64 }\nmodel = { preset = "
        "'gpt2-tiny', layers = 1, heads = 4, width = 16 }");
  train("eyes",
        "task = 'image'\ndata = { path = 'squares', image_size = 16 }\nmodel = { preset = "
        "'vit-tiny', layers = 2, heads = 2, width = 8, patch_size = 8 }");
  const std::string both =
      "task = 'video'\ndata = { path = 'shapes', frames = 2, sequence_length = 64 }\nmodel = { "
      "language = 'words', tower = 'eyes' }";
  CHECK_THAT(
      train("both", both, {"checkpoint.initial=true", "tower.data.image_size=32"}).err,
      ContainsSubstring("tower.data.image_size = [32] changes what weights compute that had [16]"));
  const NamedTensors start = weights_at(small, "both", 0);
  CHECK(changed_parts(weights_at(small, "words", 1), start) ==
        std::set<std::string>{"connector", "tower"});
  const NamedTensors eyes = weights_at(small, "eyes", 1);
  CHECK(start.at("tower.blocks.0.mlp.up.weight").equal(eyes.at("blocks.0.mlp.up.weight")));
  CHECK_FALSE(start.contains("tower.blocks.1.mlp.up.weight"));
  const auto planes = [](const at::Tensor& table) { return table.permute({2, 0, 1}).unsqueeze(0); };
  CHECK(planes(start.at("tower.encoding.learned.table"))
            .allclose(
                at::upsample_bicubic2d(planes(eyes.at("encoding.learned.table")), {4, 4}, false), 0,
                1e-6));
  CHECK_THAT(small.refusal("other", {"model.heads=2"}),
             ContainsSubstring("differs from the 4 heads"));
}

TEST_CASE("every shipped video recipe and sweep fits eight GPUs of 80 GiB", "[video]") {
  const SmallVideoRun small;
  prepare_moving_shapes({.out = small / "long", .videos = 20, .frames = 32});
  int64_t published = 0;
  for (const auto& file :
       fs::recursive_directory_iterator(source_folder() / "launch/configs/video")) {
    const std::string name = file.path().stem();
    if (!file.is_regular_file() || name == "base" || file.path().parent_path().stem() == "towers")
      continue;
    CAPTURE(file.path());
    std::vector<Point> points{{.settings = read_settings(file)}};
    if (!name.starts_with("stage")) points = read_sweep(file, {}).points;
    for (Point& point : points) {
      published += point.published.is_null() ? 0 : 1;
      for (const char* key : {"model.language", "model.tower", "model.init"})
        point.settings.erase(key);
      RunConfig(point.settings, file.path()).check_for_training();
    }
    if (!name.starts_with("stage")) continue;
    RunConfig config(
        overlay(points[0].settings,
                parse_overrides({"data.path=" + (small / "long").string(), "chat.format=simple"})),
        file.path());
    const auto task = config.own->open_training(config);
    const Plan plan = make_plan(config, *task, task->data(),
                                {.device = at::kCUDA, .precision = at::kBFloat16}, 8);
    CHECK(task->model().parameters().count() > 2'000'000'000);
    CHECK(plan.memory.device_bytes < uint64_t{72} << 30);
  }
  CHECK(published == 12);
}

TEST_CASE("the moving shapes are learned, and two questions need the order of the frames",
          "[video][.learning]") {
  const Folder folder;
  prepare_moving_shapes({.out = folder / "shapes"});
  const Json seen = Json::parse(
      phasor_output({"train", source_folder() / "launch/configs/demo-video.toml", "--out",
                     folder / "run", "--set", "data.path=" + (folder / "shapes").string(), "--set",
                     "train.threads=1", "--json"}))["eval"]["kinds"];
  const Json shuffled = Json::parse(phasor_output(
      {"eval", folder / "run", "--set", "eval.shuffle_frames=true", "--json"}))["eval"];
  CHECK(shuffled.at("shuffled_frames") == true);
  for (const char* kind : {"direction", "order", "place"}) CHECK(seen[kind]["accuracy"] > 90);
  for (const char* kind : {"direction", "order"}) CHECK(shuffled["kinds"][kind]["accuracy"] < 60);
}

TEST_CASE("among valid answers, a model that cannot spell scores by chance", "[video]") {
  const SmallVideoRun small;
  prepare_moving_shapes({.out = small / "more", .videos = 320});
  small.train("run", {"data.path=" + (small / "more").string(), "train.steps=1", "optimizer.lr=0"});
  const Json scores = small.results("run")["eval"];
  CHECK(scores["accuracy"] == 0);
  CHECK(scores["valid_questions"] == 96);
  // Two kinds of question have two answers, and one has four.
  CHECK(std::abs(scores["valid_accuracy"].get<double>() - (125.0 / 3)) < 8);
}

}  // namespace phasor::test
