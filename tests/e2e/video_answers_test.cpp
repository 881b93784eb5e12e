
#include "datasets/video/benchmarks/replies.h"
#include "launch/tasks/video/benchmarks.h"
#include "launch/trainer/evaluation_job.h"
#include "tests/datasets/video/benchmarks/sample_benchmarks.h"
#include "tests/datasets/video/sample_videos.h"
#include "tests/e2e/gpu_ranks.h"
#include "tests/e2e/layouts.h"
#include "tests/e2e/small_video_run.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

/// A trained run, and a VNBench of nine folders of frames.
struct AskedVideoRun : SmallVideoRun {
  explicit AskedVideoRun(int steps = 50) {
    train("run", {fmt::format("train.steps={}", steps)});
    Json rows = Json::array();
    for (int64_t video = 0; video < 9; ++video) {
      const std::string name = fmt::format("clip{}.mp4", video);
      write_frame_folder(*this, "vnbench/" + name, 3 + video);
      std::vector<std::string> options{"red", "blue", "left", "top"};
      for (int attempt = 0; attempt < 4; ++attempt) {
        rows.push_back({{"video", name},
                        {"question", "First colour?"},
                        {"options", options},
                        {"gt", "red"},
                        {"type", "ord_edit1"},
                        {"try", attempt}});
        std::ranges::rotate(options, options.begin() + 1);
      }
    }
    write("vnbench/VNBench-main-4try.json", rows.dump());
  }

  Arguments asking(const std::string& replies) const {
    return {"eval.vnbench=" + (path() / "vnbench").string(),
            "eval.replies=" + (path() / replies).string(), "eval.records=0", "eval.reply_tokens=4",
            "train.threads=1"};
  }

  /// Null if it is stopped after `rounds` rounds.
  Json evaluate(const Arguments& settings, int rounds = -1) const {
    const JobOptions options{.run = rounds > 0 ? path() / "stopped" : "",
                             .outside_stop = [&] { return --rounds == 0 ? "a test" : ""; }};
    const Json results =
        EvaluationJob(path() / "run", parse_overrides(settings), options, {}).evaluate();
    return results.is_null() ? results : results["eval"];
  }

  Json evaluate_on(int ranks, const Arguments& settings) const {
    Arguments words{"eval", path() / "run", "--json"};
    for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
    return Json::parse(phasor_output(words, ranks))["eval"];
  }
};

}  // namespace

TEST_CASE("a benchmark goes on from its saved replies, on any ranks", "[video]") {
  const AskedVideoRun small;
  const Json whole = small.evaluate(small.asking("whole"))["benchmarks"]["vnbench"];
  CHECK((whole["asked"] == 36 && whole["unanswered"] == 0));
  const std::string file = whole["replies"];
  CHECK(small.evaluate(small.asking("parts"), 1).is_null());
  // The four videos that were answered are not read again.
  small.write("vnbench/clip0.mp4/1.png", "no image");
  CHECK(small.evaluate_on(2, small.asking("parts"))["benchmarks"]["vnbench"] == whole);
  CHECK(read_replies(small / "parts" / file) == read_replies(small / "whole" / file));

  const Arguments by_likelihood = joined(small.asking("whole"), {"eval.answers=likelihood"});
  REQUIRE_REFUSED(small.evaluate(by_likelihood), "clip0.mp4, of the question");
  const Json likeliest =
      small.evaluate(joined(by_likelihood, {"eval.max_missing=1"}))["benchmarks"]["vnbench"];
  CHECK((likeliest["unanswered"] == 4 && likeliest["unreadable"] == 0));
  // The same option wins wherever it stands.
  const Replies options = read_replies(small / "whole" / likeliest["replies"].get<std::string>());
  CHECK((options.at("clip3_1").option.value_or(-9) + 1) % 4 == options.at("clip3_0").option);
  CHECK(small.evaluate(joined(small.asking("whole"),
                              {"encoding.base=5",
                               "eval.max_missing=1"}))["benchmarks"]["vnbench"]["replies"] != file);
  fs::remove_all(small / "vnbench/clip5.mp4");
  REQUIRE_REFUSED(small.evaluate(small.asking("whole")), "clip5.mp4");
}

TEST_CASE("benchmarks and needles give the same answers in any layout", "[video][layouts][.slow]") {
  const AskedVideoRun small;
  write_frame_folder(small, "haystack", 12);
  small.write("needles.jsonl",
              R"({"image": "haystack/2.png", "question": "Half?", "answer": "t"})");
  for (const std::string answers : {"generate", "likelihood"}) {
    const auto scores = [&](int ranks, const Arguments& layout) {
      const Arguments settings{"eval.answers=" + answers,
                               "eval.needles=" + (small / "needles.jsonl").string(),
                               "eval.haystack=" + (small / "haystack").string(),
                               "eval.needle_frames=[1,5]", "eval.needle_depths=[0,0.5,1]"};
      const std::string replies = answers + std::to_string(ranks);
      const Json all =
          small.evaluate_on(ranks, joined(joined(small.asking(replies), settings), layout));
      const std::string file = all["benchmarks"]["vnbench"]["replies"];
      return std::pair(all, read_replies(small / replies / file));
    };
    const auto [expected, replies] = scores(1, {});
    const auto [found, own] = scores(4, {kShardWeights, "train.context_ranks=2"});
    check_same_scores(found, expected, 1e-4);
    CHECK(own == replies);
  }
}

TEST_CASE("a run that is killed during its benchmarks keeps its last step", "[video]") {
  const AskedVideoRun small;
  const Arguments asking{"eval.vnbench=" + (small / "vnbench").string()};
  // Replies this long outlast the wait for the checkpoint.
  small.train_and_kill("killed", joined(asking, {"eval.reply_tokens=4096", "optimizer.lr=0"}), 1,
                       12);
  CHECK(small.train("killed", joined(asking, {"eval.reply_tokens=2", "optimizer.lr=0"})).size() ==
        12);
  CHECK(small.results("killed")["eval"]["benchmarks"]["vnbench"]["unanswered"] == 0);
  const RunConfig plain = small.config(joined(asking, {"chat.format=plain"}));
  REQUIRE_REFUSED(plain.own->open_training(plain), "leaves out the questions");
}

TEST_CASE("a needle is found where the model would say its answer", "[video]") {
  const AskedVideoRun small;
  // Hidden after the first frame of this haystack, the needle makes the video below.
  write_frame_folder(small, "haystack", 40);
  const fs::path video = write_frame_folder(small, "video", 2);
  const std::string reply = Json::parse(phasor_output(
      {"generate", small / "run", "--video", video, "--prompt", "Which half?", "--tokens", "2",
       "--temperature", "0", "--set", "eval.frames=2", "--json"}))["text"];
  REQUIRE(reply.size() == 2);
  const auto needle = [](const std::string& answer) {
    return dump_json({{"image", "video/2.png"}, {"question", "Which half?"}, {"answer", answer}});
  };
  small.write("needles.jsonl", "\xEF\xBB\xBF" + needle(reply) + "\r\n\r\n" + needle("##") + "\r\n");
  const Arguments settings{"eval.needles=" + (small / "needles.jsonl").string(),
                           "eval.haystack=" + (small / "haystack").string(),
                           "eval.haystack_rate=2",
                           "eval.needle_frames=[1,40]",
                           "eval.needle_depths=[0,0.5,1]",
                           "eval.records=0",
                           "train.threads=1"};
  const Json found = small.evaluate(settings)["needle"];
  CHECK((found["accuracy"].size() == 2 && found["accuracy"][0][2] == 50 && found["mean"] <= 50));
  fs::remove_all(small / "run/replies");
  CHECK(small.evaluate(joined(settings, {"eval.replies=" + (small / "run/replies").string()}), 5)
            .is_null());
  CHECK(small.evaluate_on(2, settings)["needle"] == found);
  REQUIRE_REFUSED(small.evaluate(joined(settings, {"eval.needle_frames=[41]"})),
                  "has no frame at 20 seconds");
  small.write("needles.jsonl", R"({"image": "video/2.png", "question": "Which?"})");
  REQUIRE_REFUSED(small.evaluate(settings), "needle 1: expected a text as \"answer\"");
}

TEST_CASE("a run on two GPUs generates the CPU's replies to a benchmark", "[video][gpu]") {
  gpu_or_skip();
  const AskedVideoRun small(1);
  const Arguments settings{"train.steps=2", "eval.records=1", "train.precision=fp32",
                           "train.shard=optimizer"};
  small.train("cpu", joined(small.asking("cpu replies"), settings));
  run_on_gpu(on_gpu_ranks(
      small.arguments("gpu", joined(joined(small.asking("gpu replies"), settings), {kOnGpu}))));
  const auto replies = [&](const std::string& run) {
    const std::string file = small.results(run)["eval"]["benchmarks"]["vnbench"]["replies"];
    return read_replies(small / (run + " replies") / file);
  };
  CHECK(replies("gpu").size() == 36);
  CHECK(replies("gpu") == replies("cpu"));
}

}  // namespace phasor::test
