#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/datasets/sample_text.h"
#include "tests/e2e/job.h"
#include "tests/e2e/small_image_run.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Json evaluated(const fs::path& run, const Arguments& settings) {
  Arguments words{"eval", run, "--json"};
  for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
  return Json::parse(phasor_output(words))["eval"];
}

/// A classifier of plain colours, which it learns without a mistake.
struct Colours : SmallRun {
  static constexpr int kClasses = 12;

  Colours() {
    write("small.toml", R"(task = "image"
data = { image_size = 4 }
model = { preset = "vit-tiny", layers = 1, heads = 1, width = 32, patch_size = 4, layer_scale = 0, class_token = false }
augment.crop = "none"
train = { steps = 60, global_batch = 12, device = "cpu", threads = 1 }
optimizer.lr = 0.02
log.every = 1
)");
    std::map<std::string, int> all;
    for (int label = 0; label < kClasses; ++label) all[name_of(label)] = label;
    train("model", {data("named", "train", all)});
  }

  static std::string name_of(int label) { return fmt::format("colour-{:02}", label); }

  /// Prepares folders that show these colours, and returns the setting that names them.
  std::string data(const std::string& name, const std::string& split,
                   const std::map<std::string, int>& folders) const {
    for (const auto& [folder, colour] : folders) {
      const std::string pixel{static_cast<char>(colour % 3 * 127),
                              static_cast<char>(colour / 3 % 2 * 255),
                              static_cast<char>(colour / 6 * 255)};
      write(fs::path("sources") / name / split / folder / "a.ppm", "P6 1 1 255\n" + pixel);
    }
    phasor_output({"prepare", "images", path() / "sources" / name, "--out", path() / name,
                   "--val-fraction", "0"});
    return "data.path=" + (path() / name).string();
  }
};

}  // namespace

TEST_CASE("eval.split chooses what is scored, and only val chooses the best step", "[splits]") {
  const SmallRun small;
  // Training helps on the first kind of text, and harms on the second.
  const auto write = [&](const std::string& name, const std::string& text) {
    return small.write("text/" + name + ".jsonl", json_lines({text}));
  };
  write("train", std::string(4000, 'a'));
  write("valid", std::string(100, 'z'));
  const fs::path test = write("test", std::string(150, 'a'));
  phasor_output({"prepare", "text", small / "text", "--out", small / "three"});
  phasor_output({"prepare", "text", test, "--out", small / "lone"});
  const Arguments settings{"data.path=" + (small / "three").string(), "eval.every=5"};
  small.train("val", settings);
  small.train("test", joined(settings, {"eval.split=test"}));
  const Json on_test = small.results("test");
  CHECK(small.results("val")["eval"]["tokens"] == 100);
  CHECK(on_test["eval"]["tokens"] == 150);
  CHECK(on_test["eval"]["split"] == "test");
  CHECK(on_test["best"] == small.results("val")["best"]);
  CHECK(on_test["best"]["step"] < 20);
  CHECK(evaluated(small / "val", {"eval.split=test"})["loss"] == on_test["eval"]["loss"]);
  CHECK(evaluated(small / "val", {"data.path=" + (small / "lone").string()})["loss"] ==
        on_test["eval"]["loss"]);
  CHECK_THAT(small.refusal("none", {"eval.split=test"}),
             ContainsSubstring("is not among the splits"));
}

TEST_CASE("scores under other settings do not compete for the best step", "[splits]") {
  const SmallImageRun small;
  const Arguments settings{"eval.every=2", "checkpoint.keep_last=1", "optimizer.lr=0"};
  small.train("run", joined(settings, {"train.steps=4"}));
  REQUIRE(small.results("run")["best"]["step"] == 2);
  small.train("run", joined(settings, {"train.steps=8", "eval.crop_ratio=0.9"}));
  CHECK(small.results("run")["best"]["step"] == 6);
  for (const int64_t step : {2, 6}) CHECK(fs::exists(small.checkpoint("run", step)));
}

TEST_CASE("a perfect classifier scores 100 on numbered folders and on some of its classes",
          "[splits]") {
  const Colours colours;
  const auto top1 = [&](const std::string& name, const std::map<std::string, int>& folders) {
    return evaluated(colours / "model", {colours.data(name, "test", folders)})["top1"];
  };
  std::map<std::string, int> numbered;
  for (int label = 0; label < Colours::kClasses; ++label) numbered[std::to_string(label)] = label;
  CHECK(top1("numbered", numbered) == 100);
  CHECK(top1("gaps", {{"3", 3}, {"10", 10}}) == 100);
  CHECK(top1("some", {{Colours::name_of(3), 3}, {Colours::name_of(10), 10}}) == 100);
  // A third colour under both names is right once, if the model must choose between the two.
  CHECK(top1("forced", {{Colours::name_of(3), 7}, {Colours::name_of(10), 7}}) == 50);

  const auto refusal = [&](const std::string& name, const std::map<std::string, int>& folders) {
    return phasor_mistake(
        {"eval", colours / "model", "--set", colours.data(name, "test", folders)});
  };
  CHECK_THAT(refusal("stray", {{Colours::name_of(3), 3}, {"teal", 4}}),
             ContainsSubstring("\"teal\""));
  CHECK_THAT(refusal("counted", {{"0", 3}, {"1", 10}}), ContainsSubstring("do not say which"));
}

}  // namespace phasor::test
