#include <random>

#include "tests/datasets/video/benchmarks/sample_benchmarks.h"

namespace phasor::test {

TEST_CASE("a bad file of questions is refused with its name and record", "[scoring]") {
  const Folder folder;
  const auto open = [&](const std::string& text) {
    open_video_benchmark("mlvu", folder.write("4_count.json", text));
  };
  const auto changed = [](const char* key, const Json& value) {
    Json records = colour_questions({"red", "red"});
    records[1][key] = value;
    if (value.is_null()) records[1].erase(key);
    return dump_json(records);
  };
  REQUIRE_REFUSED(open(changed("answer", nullptr)),
                  "4_count.json: record 2: expected a text as \"answer\", found none");
  REQUIRE_REFUSED(open(changed("candidates", "red")),
                  "record 2: expected a list of 2 to 26 options");
  REQUIRE_REFUSED(open(changed("candidates", Words(27, "red"))), "2 to 26 options");
  REQUIRE_REFUSED(open(changed("video", " ")), "record 2: expected a text as \"video\"");
  REQUIRE_REFUSED(open(dump_json(colour_questions({"pink"}))),
                  R"(record 1, on "0.mp4": the answer "pink" is not among the options)");
  Words answers(51, "pink");
  answers.emplace_back("red");
  REQUIRE_REFUSED(open(dump_json(colour_questions(answers))), "51, too many to leave out");
  REQUIRE_REFUSED(open("[3]"), "record 1: expected an object, found number");
  REQUIRE_REFUSED(open("[{\"video\""), "not valid JSON");
  REQUIRE_REFUSED(open(std::string(100, '[')), "nested more than 64 deep");
  REQUIRE_REFUSED(open(""), "holds no questions of MLVU");
  REQUIRE_REFUSED(open("PAR1 and no more"), "Parquet");
  REQUIRE_REFUSED(open("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  REQUIRE_REFUSED(open_video_benchmark("vnbench", folder.path()),
                  "expected questions in VNBench-main-4try.json");
  REQUIRE_REFUSED(open_video_benchmark("mlvu", folder / "gone"), "no such file or folder");
  REQUIRE_REFUSED(open_video_benchmark("videomme", folder.path()), "the nearest is video_mme");
}

TEST_CASE("the fingerprint follows the questions, not where or how they are saved", "[scoring]") {
  const Folder folder;
  const Json records = colour_questions({"red", "blue"});
  const auto fingerprint = [&](const fs::path& name, const std::string& text) {
    folder.write(name, text);
    return open_video_benchmark("mlvu", folder / *name.begin())->fingerprint();
  };
  const std::string plain = fingerprint("a/4_count.json", dump_json(records));
  folder.write("b/JSON/._4_count.json", "litter");
  CHECK(fingerprint("b/JSON/4_COUNT.JSON", "\xEF\xBB\xBF\r\n" + dump_json(records[0]) + "\r\n\r\n" +
                                               dump_json(records[1])) == plain);
  CHECK(fingerprint("c/4_count.json", dump_json(colour_questions({"red", "green"}))) != plain);
}

TEST_CASE("an answer that stands twice among the options is right in both places", "[scoring]") {
  const Folder folder;
  Json records = colour_questions({"red"});
  records[0]["candidates"][2] = "red";
  const auto benchmark =
      open_video_benchmark("mlvu", folder.write("3_ego.json", dump_json(records)));
  CHECK(score_of(*benchmark, {"A"})["correct"] == 1);
  CHECK(score_of(*benchmark, {"B"})["correct"] == 0);
  CHECK(score_of(*benchmark, {"C"})["correct"] == 1);
  CHECK(benchmark->score({{"ego/1", {.option = 3}}})["unreadable"] == 1);
}

TEST_CASE("a question or an answer may be blank, as in MLVU's release", "[scoring]") {
  const Folder folder;
  Json records = colour_questions({""});
  records[0]["candidates"][1] = "";
  records[0]["question"] = "";
  const auto benchmark =
      open_video_benchmark("mlvu", folder.write("3_ego.json", dump_json(records)));
  CHECK(score_of(*benchmark, {"B"})["correct"] == 1);
  CHECK(score_of(*benchmark, {""})["unreadable"] == 1);
}

TEST_CASE("replies shared out among any number of ranks count once each", "[scoring]") {
  const Folder folder;
  const auto benchmark = open_video_benchmark(
      "mlvu", folder.write("3_ego.json", dump_json(colour_questions(Words(7, "red")))));
  std::mt19937 random(5);
  for (int ranks = 1; ranks <= 5; ++ranks) {
    const fs::path file = folder / fmt::format("logs/{}.jsonl", ranks);
    int right = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      ReplyLog log(file);
      for (int index = rank; index < 7; index += ranks) {
        const int64_t option = random() % 3;
        right += option == 0 ? 1 : 0;
        log.add(benchmark->questions()[index].id, {.option = 0});
        log.add(benchmark->questions()[index].id, {.option = option});
      }
    }
    const Json score = benchmark->score(read_replies(file));
    CHECK(score["questions"] == 7);
    CHECK(score["accuracy"].get<double>() == Catch::Approx(100.0 * right / 7));
  }
}

TEST_CASE("a log of replies that is cut at any byte keeps its whole lines, and goes on",
          "[scoring]") {
  const Folder folder;
  const Replies replies{{"ego/1", {"é \"a\": {\n"}}, {"ego/2", {.option = 2}}};
  const fs::path file = folder / "new/replies.jsonl";
  write_replies(file, replies);
  const std::string bytes = read_file(file, 1000);
  for (size_t cut = 0; cut <= bytes.size(); ++cut) {
    CAPTURE(cut);
    folder.write(file, bytes.substr(0, cut));
    Replies kept = replies;
    if (cut < bytes.size() - 1) kept.erase("ego/2");
    if (cut < bytes.find('\n')) kept.erase("ego/1");
    REQUIRE(read_replies(file) == kept);
    ReplyLog(file).add("later", kept["later"] = {"B"});
    REQUIRE(read_replies(file) == kept);
  }
}

TEST_CASE("saved replies may be as an editor leaves them, and a damaged line is named",
          "[scoring]") {
  const Folder folder;
  const auto read = [&](const char* text) { return read_replies(folder.write("r.jsonl", text)); };
  CHECK(read("\xEF\xBB\xBF{\"id\": 7, \"reply\": null}\r\n\r\n{\"id\": \"b\", \"option\": 1}") ==
        Replies{{"7", {}}, {"b", {.option = 1}}});
  CHECK(read("[\n{\"id\": \"a\", \"reply\": \"C\"},\n{\"id\": \"b\", \"reply\": \"D\"}]").size() ==
        2);
  REQUIRE_REFUSED(read("{\"id\": \"a\", \"rep\n{\"id\": \"b\", \"reply\": \"\"}\n"),
                  "r.jsonl:1: not valid JSON");
  REQUIRE_REFUSED(read("\n{\"id\": \"a\", \"pred\": \"C\"}"),
                  "r.jsonl:2: expected a text as \"reply\"");
  REQUIRE_REFUSED(read(R"({"id": "a", "option": 1.5})"), "expected 0 to 25 as \"option\"");
  REQUIRE_REFUSED(read("id,reply"), "r.jsonl:1: not valid JSON");
}

}  // namespace phasor::test
