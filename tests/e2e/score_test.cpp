#include <cstdlib>

#include "tests/datasets/video/benchmarks/sample_benchmarks.h"
#include "tests/support/program.h"

namespace phasor::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("score prints the table, and names the records and replies that it cannot use",
          "[scoring]") {
  const Folder folder;
  folder.write("json/2_needle.json", dump_json(colour_questions({"red", "pink", "blue"})));
  const fs::path replies = folder.write("replies.jsonl", R"({"id": "needle/3", "reply": "Answer: C"}
{"id": "count/1", "reply": "A"})");
  const ProcessResult result = run_phasor({"score", "mlvu", folder.path(), "--replies", replies});
  CHECK(result.status == 0);
  CHECK_THAT(result.out, ContainsSubstring("MLVU: 50.00%") && ContainsSubstring("1 left out") &&
                             ContainsSubstring("needle   50.00%  1 of 2"));
  CHECK_THAT(result.err,
             ContainsSubstring(R"(2_needle.json: record 2, on "1.mp4": the answer "pink")") &&
                 ContainsSubstring("1 of 2 replies are to no question") &&
                 ContainsSubstring("1 of the benchmark's 7 tasks"));
}

TEST_CASE("score writes EgoSchema's submission, and never over its input", "[scoring][slow]") {
  const Folder folder;
  const fs::path questions = folder.write(
      "questions.json", R"([{"video_idx": "u", "question": "?", "option": ["A. x", "B. y"]}])");
  const fs::path replies = folder.write("replies.jsonl", R"({"id": "u", "reply": "B. y"})");
  Arguments command{"score",     "egoschema", questions,      "--json",
                    "--replies", replies,     "--submission", folder / "out/s.json"};
  CHECK(Json::parse(phasor_output(command, 2))["asked"] == 1);
  CHECK(read_json(folder / "out/s.json") == Json{{"u", 1}});
  command.back() = replies;
  CHECK_THAT(phasor_mistake(command), ContainsSubstring("this is an input"));
  folder.write(replies, R"({"id": "other", "reply": "B"})");
  CHECK_THAT(phasor_mistake(command),
             ContainsSubstring(R"(expected ids such as "u", found "other")"));
}

TEST_CASE("the authors' own files score as they published", "[scoring]") {
  const char* data = std::getenv("PHASOR_BENCHMARK_FILES");
  if (data == nullptr) SKIP("PHASOR_BENCHMARK_FILES names no folder with tempcompass and mlvu");
  const fs::path folder = data;
  const Json score = open_video_benchmark("tempcompass", folder / "tempcompass")
                         ->score(read_replies(folder / "tempcompass/multi-choice-replies.json"));
  CHECK(score["correct"] == 720);
  CHECK(score["questions"] == 1580);
  CHECK(open_video_benchmark("mlvu", folder / "mlvu")->score({})["left_out"] ==
        Json::array({"needle/339", "needle/35"}));
}

}  // namespace phasor::test
