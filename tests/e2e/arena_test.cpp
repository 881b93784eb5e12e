#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "launch/arena/battery.h"
#include "platform/core/json.h"
#include "tests/datasets/video/benchmarks/sample_benchmarks.h"
#include "tests/datasets/video/sample_videos.h"
#include "tests/e2e/job.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// An arena whose runs take a few steps of a small model.
struct SmallArena : Folder {
  Arguments arguments(const Arguments& words, const std::string& out = "arena") const {
    return joined({"arena", "--out", path() / out, "--json", "--set", "train.steps=8", "--set",
                   "model.layers=1", "--set", "train.global_batch=4"},
                  words);
  }
  Json run(const Arguments& words, int ranks = 1) const {
    return Json::parse(phasor_output(arguments(words), ranks));
  }
  /// Of the first stage.
  int64_t due(const Arguments& words) const {
    return run(joined(words, {"--dry-run"}))["stages"][0]["due"];
  }
};

const Json& entry_of(const Json& board, const std::string& label) {
  const Json& all = board.at("encodings");
  return *std::ranges::find(all, label,
                            [](const Json& own) { return own["label"].get<std::string>(); });
}

/// Times are not repeatable.
Json without_costs(Json board) {
  std::erase_if(board["measures"].get_ref<Json::array_t&>(),
                [](const Json& measure) { return measure["group"] == "cost"; });
  for (Json& own : board["encodings"]) {
    own.erase("verdict");
    for (const char* cost : {"step_ms", "memory_mib"}) own["figures"].erase(cost);
  }
  return board;
}

void write_one_question_of_each_benchmark(const Folder& folder) {
  const auto write = [&](const std::string& name, const std::string& file, const std::string& text,
                         const std::string& video) {
    folder.write(fmt::format("benchmarks/{}/{}", name, file), text);
    write_frame_folder(folder, fmt::format("benchmarks/{}/{}/0.mp4", name, video), 3);
  };
  const std::string colours = dump_json(colour_questions({"red"}));
  write("mlvu", "json/1_plotQA.json", colours, "video/1_plotQA");
  write("mvbench", "json/moving_count.json", colours, "video/clevrer/video_validation");
  write("video_mme", "videomme/test.jsonl",
        R"({"videoID": "0", "question_id": "1", "duration": "short", "domain": "a", )"
        R"("sub_category": "b", "task_type": "c", "question": "?", "options": ["A. x", "B. y"], )"
        R"("answer": "A"})",
        "data");
  write("longvideobench", "lvb_val.json",
        R"([{"id": "1", "video_path": "0.mp4", "subtitle_path": "0.json", "question": "?",
        "candidates": ["x", "y"], "correct_choice": 0, "duration": 2, "duration_group": 15,
        "question_category": "a"}])",
        "videos");
  write("tempcompass", "questions/multi-choice.json",
        R"({"0": {"action": [{"question": "?\nA. x\nB. y", "answer": "A. x"}]}})", "videos");
  write("egoschema", "questions.json",
        R"([{"q_uid": "0", "question": "?", "option 0": "a", "option 1": "b", "option 2": "c",
        "option 3": "d", "option 4": "e"}])",
        "videos");
  folder.write("benchmarks/egoschema/subset_answers.json", R"({"0": 1})");
}

}  // namespace

TEST_CASE("an arena scores tuned runs on test data, and reuses them", "[arena]") {
  const SmallArena small;
  std::string text;
  for (int line = 0; line < 2000; ++line) text += fmt::format("{} and {}\n", line, line * line);
  const Arguments common{
      "--against",       "rope",  "--stage",        "language", "--set",
      "eval.tokens=512", "--set", "sweep.extend=0", "--data",   small.write("book.txt", text)};
  const Json board = small.run(joined({"learned", "rope:base=10000"}, common), 2);
  const Json& twin = entry_of(board, "rope:base=10000");
  CHECK_THAT(twin["verdict"], ContainsSubstring("On every measure of quality it ties with rope."));
  const Json& learned = entry_of(board, "learned")["figures"];
  CHECK(learned["language@512"]["mean"].is_null());
  CHECK(learned["language@512"]["rank"] == 3);
  CHECK(learned["parameters"]["mean"] == 128 * 64);
  CHECK(learned["step_ms"]["seeds"].size() == 3);

  // The figure is that of the run whose rate is best on validation data.
  const fs::path sweep =
      small.run(joined({"learned", "--dry-run"}, common))["stages"][0]["folder"].get<std::string>();
  std::map<double, double> test_by_val;
  for (const auto& entry : fs::directory_iterator(sweep)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("learned") || !name.ends_with("seed=0")) continue;
    const Json eval = read_json(entry.path() / "results.json")["eval"];
    CHECK(eval["split"] == "test");
    test_by_val[eval["val"]["loss"]] = eval["loss"];
  }
  REQUIRE(test_by_val.size() == 3);
  CHECK(learned["language@128"]["seeds"]["0"] == test_by_val.begin()->second);
  for (const char* file :
       {"leaderboard.html", "leaderboard.md", "leaderboard.csv", "cost-rank.svg"})
    CHECK(fs::exists(small / "arena/text-cpu" / file));

  CHECK(small.due(joined({"learned"}, common)) == 0);
  CHECK(small.due(joined({"alibi", "--set", "train.max_minutes=9"}, common)) == 5);
  for (const char* change :
       {"optimizer.weight_decay=0", "train.recompute=true", "sweep.grid.seed=[1,0,2]"})
    CHECK(small.due(joined({"learned", "--set", change}, common)) == 10);
  const Json fewer = small.run(joined({"learned", "--set", "sweep.grid.seed=[0,2]"}, common));
  CHECK(entry_of(fewer, "learned")["figures"]["language@128"]["seeds"].size() == 2);
}

TEST_CASE("an arena that is killed or stopped ends with the same table", "[arena][.slow]") {
  const SmallArena small;
  const Arguments words{"fox",
                        "--against",
                        "rope,none",
                        "--stage",
                        "parity",
                        "--stage",
                        "mqar",
                        "--set",
                        "train.steps=60",
                        "--set",
                        "checkpoint.every=10"};
  const Json calm = Json::parse(phasor_output(small.arguments(words, "calm"), 2));
  const auto started = [&] {
    std::error_code absent;
    return std::ranges::count_if(
        fs::recursive_directory_iterator(small / "arena/sweeps", absent),
        [](const auto& file) { return file.path().filename() == "run.json"; });
  };
  for (const int runs : {4, 13, 22}) {
    const Job job(phasor_command(small.arguments(words), 2));
    await("more runs", [&] { return started() >= runs; });
  }
  small.write("arena/STOP", "");
  CHECK(run_phasor(small.arguments(words), 2).status == 75);
  const Json resumed = small.run(words, 2);
  CHECK(without_costs(resumed) == without_costs(calm));
  CHECK(small.run(words, 2) == resumed);
}

TEST_CASE("every rival suits every stage, at every size", "[arena][.slow]") {
  const SmallArena small;
  const auto check = [&](const Arguments& words) {
    CAPTURE(words);
    const Json plan = Json::parse(phasor_output(joined(
        {"arena", "--against", "all", "--out", small / "arena", "--dry-run", "--json"}, words)));
    CHECK(plan["stages"][0]["due"] >= 50);
  };
  for (const std::string& task : kArenaTasks) check({"--task", task});
  for (const std::string& size : kArenaSizes) {
    check({"--size", size, "--stage", "language", "--data", small / "arena/data/language-v1"});
    check({"--size", size, "--task", "image", "--data", small / "arena/data/squares-v1"});
  }
}

TEST_CASE("the batteries for images and video rank beyond the training size", "[arena][.slow]") {
  const SmallArena small;
  const Arguments quick{"--against",           "none",  "--set",
                        "sweep.grid.seed=[0]", "--set", "sweep.extend=0"};
  const Json images = small.run(joined({"rope_mixed", "--set", "eval.images=8"}, quick), 2);
  CHECK(entry_of(images, "rope_mixed")["figures"]["squares@64"]["mean"].is_number());
  const Json video = small.run(joined({"vrope", "--set", "eval.records=64"}, quick), 2);
  for (const char* measure : {"shapes@4", "shapes@16", "needle@4", "needle@12"})
    CHECK(entry_of(video, "vrope")["figures"][measure]["mean"] > 0);
}

TEST_CASE("the large video batteries chain their stages, and rank by benchmarks",
          "[arena][.slow]") {
  // Small stand-ins lie where the recipes expect their models, data and benchmarks.
  const SmallArena small;
  const auto run = [&](const Arguments& words) {
    const ProcessResult result =
        Process(joined({"env", "-C", small.path()}, phasor_command(words))).wait();
    INFO(result.err);
    REQUIRE(result.status == 0);
    return result.out;
  };
  run({"prepare", "synthetic", "--out", "data/synthetic", "--samples", "20"});
  run({"prepare", "synthetic", "--task", "image", "--out", "data/squares", "--samples", "20"});
  for (const char* data : {"data/qwen-captions", "data/qwen-instructions"})
    run({"prepare", "synthetic", "--task", "video", "--frames", "16", "--samples", "20", "--out",
         data});
  run({"train", "demo-images", "--out", "imported/eva-clip-g", "--set", "train.steps=1"});
  for (const std::string model : {"qwen2-1.5b", "qwen2-7b"}) {
    small.write("language.toml", fmt::format(R"(task = "text"
data = {{ path = "data/synthetic", sequence_length = 64 }}
model = {{ preset = "{}", layers = 1, heads = 2, key_heads = 1, width = 32, mlp_width = 32, vocabulary = 0 }}
train = {{ steps = 1, global_batch = 1, device = "cpu" }})",
                                             model));
    run({"train", "language.toml", "--out", "imported/" + model});
  }
  write_one_question_of_each_benchmark(small);
  for (const std::string size : {"gpu", "cluster"}) {
    Arguments words{"vrope", "--against", "rope", "--size", size, "--stage", "instructions"};
    for (const char* setting :
         {"train.device=cpu", "train.steps=2", "chat.format=simple", "eval.reply_tokens=2",
          "eval.video_mme=benchmarks/video_mme/videomme/test.jsonl", "sweep.ranks_per_run=1",
          "sweep.grid.seed=[0,1]"})
      words.insert(words.end(), {"--set", setting});
    const Json board = Json::parse(run(small.arguments(words)));
    for (const char* measure : {"instructions", "benchmarks", "step_ms"})
      CHECK(entry_of(board, "vrope")["figures"][measure]["seeds"].size() == 2);
  }
}

TEST_CASE("an arena refuses what it cannot rank", "[arena]") {
  const SmallArena small;
  for (const auto& [words, message] : std::vector<std::pair<Arguments, const char*>>{
           {{"ropee"}, "the nearest is rope"},
           {{"rope", "--against", "rope"}, "needs two encodings"},
           {{"rpb", "fox"}, "choose one with --task"},
           {{"fox", "--set", "encoding.base=5"}, "would change the rivals too"},
           {{"fox", "--set", "eval.split=val"}, "scores on test"},
           {{"fox", "--stage", "parity", "--set", "sweep.grid.optimizer.lr=1"}, "a list"},
           {{"rope:name=alibi"}, "name is no option"},
           {{"mine.py:base=5"}, "--plugin mine.py"},
           {{"fox", "--against", "rope:layers=[0,1],ropee"}, "the nearest is rope"},
           {{"rope:bse=5", "--stage", "parity"}, "encoding.base"},
           {{"fox", "--size", "gpu"}, "name yours with --data"}}) {
    CHECK_THAT(phasor_mistake(small.arguments(words)), ContainsSubstring(message));
  }
}

}  // namespace phasor::test
