#include "tests/datasets/video/benchmarks/sample_benchmarks.h"

namespace phasor::test {
namespace {

/// Asks one question once for each prediction, and scores the authors' file of those.
Json score_predictions(const std::string& name, const std::string& format,
                       const std::string& question, const std::string& answer,
                       const Json& predictions) {
  const Folder folder;
  Json videos;
  for (const Json& prediction : predictions) {
    videos["7_reverse"]["speed"].push_back(
        {{"question", question}, {"answer", answer}, {"prediction", prediction}});
  }
  const fs::path file = folder.write("questions/" + format + ".json", dump_json(videos, 4));
  const auto benchmark = open_video_benchmark(name, folder.path());
  CHECK(benchmark->missing_videos() == Words{folder / "videos/7_reverse.mp4"});
  CHECK(benchmark->questions().front().bare_prompt == "How fast?");
  CHECK(benchmark->questions().front().prompt.starts_with(question + "\nPlease "));
  return benchmark->score(read_replies(file));
}

}  // namespace

TEST_CASE("TempCompass is scored by its authors' rule, and what that leaves is read", "[scoring]") {
  const Json choices = score_predictions(
      "tempcompass", "multi-choice", "How fast?\nA. slow\nB.fast\n C. still", "B.fast",
      {"B", "B. slow</s>", "B) x", "A", "D", "Answer: B", "**B.**", "Quite quick", nullptr});
  CHECK(choices["correct"] == 5);
  CHECK(choices["unreadable"] == 2);
  CHECK(choices["rule_only"]["correct"] == 3);
  CHECK(choices["rule_only"]["matched"] == 5);
  CHECK(choices["tasks"]["aspect"]["speed"]["questions"] == 9);

  const Json yes_no = score_predictions("tempcompass_yes_no", "yes_no", "How fast?", "no",
                                        {"No, it is slow", "NO", "Yes", "Answer: no", "B", ""});
  CHECK(yes_no["correct"] == 3);
  CHECK(yes_no["unreadable"] == 2);
  CHECK(yes_no["rule_only"]["correct"] == 2);

  const Json captions = score_predictions(
      "tempcompass_caption_matching", "caption_matching",
      "How fast?\nOption 1: It is slow.\nOption 2: It is fast.", "Option 2: It is fast.",
      {"Option 2: It is fast.", "It is fast.", "Option 2", "2.", "1", "The best is option 2: fast",
       "Option 1 or Option 2", "Neither."});
  CHECK(captions["correct"] == 5);
  CHECK(captions["unreadable"] == 2);
  CHECK(captions["rule_only"]["correct"] == 4);
}

TEST_CASE("a TempCompass file of another format or shape is refused", "[scoring]") {
  const Folder folder;
  const auto open = [&](const char* text) {
    open_video_benchmark("tempcompass", folder.write("q.json", text));
  };
  REQUIRE_REFUSED(open(R"({"7": {"speed": [{"question": "Fast?", "answer": "yes"}]}})"),
                  "tempcompass_yes_no");
  REQUIRE_REFUSED(open(R"({"7": {"speed": [{"question": "Fast?"}]}})"),
                  R"(record 1 of "speed" in "7": expected a text as "answer")");
  REQUIRE_REFUSED(open(R"({"7": {"speed": [{"question": "Fast?", "answer": "A. x"}]}})"),
                  "lines of options");
  REQUIRE_REFUSED(open(R"({"7": [1]})"), "each with aspects");
}

}  // namespace phasor::test
