#include <catch2/generators/catch_generators.hpp>

#include "datasets/image/augment/random_stream.h"
#include "datasets/io/annotation_stream.h"
#include "datasets/video/chat/llava.h"
#include "tests/datasets/sample_text.h"
#include "tests/datasets/video/sample_videos.h"

namespace phasor::test {
namespace {

Json streamed(const std::string& bytes) {
  const Folder folder;
  AnnotationStream stream(folder.write("a.json", bytes));
  Json records = Json::array();
  while (const auto text = stream.next()) records.push_back(parse_json(text->json, "a record"));
  return records;
}

LlavaRecord parsed(const std::string& question, const Json& more = {}) {
  return parse_llava_record(llava_record("a", question, more).dump());
}

std::string problem_of_turns(const std::vector<std::pair<std::string, Json>>& turns) {
  Json list = Json::array();
  for (const auto& [from, value] : turns) list.push_back({{"from", from}, {"value", value}});
  return parsed("", {{"conversations", list}}).problem;
}

}  // namespace

TEST_CASE("Annotations are cut into the same records however they are saved", "[annotations]") {
  RandomStream draws(RandomKey(3));
  Json records = Json::array();
  std::string lines;
  std::string indented;
  // Long enough that records lie across the reads.
  for (int i = 0; i < 40; ++i) {
    std::string text;
    for (int64_t left = draws.below(12000); left > 0; --left)
      text += "\"\\{}[],\n x"[draws.below(10)];
    records.push_back({{"id", i}, {"nested", {{{"text", text}}}}});
    indented += records.back().dump(2) + "\n";
    lines += records.back().dump() + (i % 3 == 0 ? "\r\n\r\n" : i % 3 == 1 ? "\r" : "\n");
  }
  std::string utf16 = "\xFF\xFE";
  for (const char byte : records.dump()) utf16 += {byte, '\0'};
  for (const std::string& bytes :
       {records.dump(), "\xEF\xBB\xBF\n" + records.dump(2) + "\r\n", lines, lines + "\x1A",
        gzip(records.dump()), zstd(lines), utf16, indented}) {
    const bool same = streamed(bytes) == records;
    CHECK(same);
  }
}

TEST_CASE("A list that falls apart is refused at its line", "[annotations]") {
  REQUIRE_REFUSED(streamed("[{},\r\n{}\r\n"), "a.json:3: truncated: the list stops after record 2");
  REQUIRE_REFUSED(streamed("[{},\n{\"a\": \"b"), "a.json:2: record 2 does not end");
  REQUIRE_REFUSED(streamed("[{}\n{}]"), "a.json:2: expected a comma or ] after record 1");
  REQUIRE_REFUSED(streamed("[{}]\n[{}]"), "a.json:2: expected nothing after the end");
  REQUIRE_REFUSED(streamed({'[', '\0', ']', '\0'}), "a record: not valid JSON");
  REQUIRE_REFUSED(streamed(" \n"), "an empty file");
  REQUIRE_REFUSED(streamed("id,video\n"), "expected a JSON list");
  REQUIRE_REFUSED(streamed(std::string(17 << 20, '[')),
                  "record 1: expected its end within 16.0 MiB");
}

TEST_CASE("Placeholders become the places of their media", "[annotations]") {
  const std::string mark = GENERATE("<image>", "<video>");
  const LlavaRecord clip =
      parsed("Why?\n" + mark, {{"video", "v.mp4"}, {"image", nullptr}, {"start", 1}, {"end", 2.5}});
  CHECK((clip.turns == Conversation{{Role::User, {{"Why?\n"}, {.medium = 0}}},
                                    {Role::Assistant, {{"The answer to a"}}}}));
  REQUIRE(clip.media.size() == 1);
  CHECK((clip.media[0].is_video && clip.media[0].start == 1 && clip.media[0].end == 2.5));

  const LlavaRecord mixed =
      parsed("<image><video> or <image>", {{"image", {"a.png", "b.png"}}, {"video", "v.mp4"}});
  CHECK((mixed.turns[0].parts ==
         std::vector<TurnPart>{{.medium = 0}, {.medium = 1}, {" or "}, {.medium = 2}}));
  REQUIRE(mixed.media.size() == 3);
  CHECK(mixed.media[0].name + mixed.media[1].name + mixed.media[2].name == "a.pngv.mp4b.png");

  const std::string html = "Is " + mark + " a tag?";
  CHECK((parsed(html).turns[0].parts == std::vector<TurnPart>{{html}}));
}

TEST_CASE("Records in the words of chat messages read alike", "[annotations]") {
  const LlavaRecord record = parse_llava_record(
      R"({"id": 7, "data_source": "s", "model": "", "messages": [{"role": "System", "content": "Count"},
      {"role": "user", "content": "How many?"}, {"role": "ASSISTANT", "content": 3}]})");
  CHECK(record.id + record.kind == "7s");
  CHECK((record.turns == Conversation{{Role::System, {{"Count"}}},
                                      {Role::User, {{"How many?"}}},
                                      {Role::Assistant, {{"3"}}}}));
}

TEST_CASE("A record that cannot be trained on says why", "[annotations]") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {parsed("<video>", {{"video", {"v", "w"}}}).problem, "2 placeholders <image> or <video>"},
      {parsed("<image><image>", {{"image", "a.png"}}).problem, "one for each file, found 2"},
      {parsed("<image><image>", {{"image", "a"}, {"video", "v"}}).problem,
       "1 placeholder <image> in"},
      {parsed("<image>\nWhy?", {{"img", "a.png"}}).problem, "for the placeholder <image>"},
      {parsed("<image>", {{"image", 3}}).problem, "expected a path"},
      {parsed("<video>", {{"video", "v"}, {"start", "0:10"}}).problem, "expected seconds"},
      {parsed("<video>", {{"video", "v"}, {"start", 3}, {"end", 2}}).problem, "an end after"},
      {problem_of_turns({{"human", "Why?"}}), "expected an answer from gpt after turn 1"},
      {problem_of_turns({{"human", "Why?"}, {"gpt", " \n"}}), "turn 2: expected an answer"},
      {problem_of_turns({{"human", "Why?"}, {"gpt", nullptr}}), "turn 2: expected an answer"},
      {problem_of_turns({{"gpt", "So."}, {"gpt", "So."}}), "turn 2: expected a question"},
      {problem_of_turns({{"human", "Why?"}, {"bing", "So."}}), "found \"bing\""},
      {problem_of_turns({{"human", {"Why?"}}, {"gpt", "So."}}),
       "turn 1: expected text, image or video"},
      {problem_of_turns({}), "expected a list of turns"},
      {parse_llava_record("[1]").problem, "expected an object"},
      {parse_llava_record("{\"id\": \"\xFF\"}").problem, "not valid JSON"},
      {parse_llava_record(std::string(100000, '[')).problem, "nested more than 64 deep"}};
  for (const auto& [problem, expected] : cases) {
    CHECK_THAT(problem, Catch::Matchers::ContainsSubstring(expected));
  }
}

}  // namespace phasor::test
