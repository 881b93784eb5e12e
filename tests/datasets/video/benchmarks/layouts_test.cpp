#include "tests/datasets/video/benchmarks/sample_benchmarks.h"

namespace phasor::test {

TEST_CASE("Video-MME finds its videos by YouTube id, and has four tables", "[scoring]") {
  const Folder folder;
  const auto row = [](const char* id, const char* video, const char* duration, const char* answer) {
    return dump_json({{"video_id", "001"},
                      {"videoID", video},
                      {"question_id", id},
                      {"duration", duration},
                      {"domain", "Sport"},
                      {"sub_category", "Golf"},
                      {"task_type", "Counting Problem"},
                      {"question", "How many?"},
                      {"options", {"A. 1.", "B. 2.", "C. 3.", "D. 4."}},
                      {"answer", answer}}) +
           "\n";
  };
  const fs::path file = folder.write(
      "videomme/test.jsonl", row("001-1", "x", "short", "C") + row("002-1", "y", "long", "A") +
                                 row("001-2", "x", "short", "A") + row("002-2", "y", "long", "B"));
  folder.write("data/x.mkv", "");
  folder.write("subtitle/x.srt",
               "\xEF\xBB\xBF"
               "1\r\n00:00:01,000 --> 00:00:02,500\r\n"
               "<font color=\"white\" size=\".72c\">one</font>\r\nmore\r\n\r\n"
               "2\r\n00:00:03,000 --> 00:00:04,000\r\ntwo\r\n\r\n"
               "3\r\n01:00:00,000 --> 01:00:01,000\r\n1 < 3\r\n");
  const auto benchmark = open_video_benchmark("Video-MME", file);
  const VideoQuestion& first = benchmark->questions().front();
  CHECK(benchmark->questions()[1].id == "001-2");
  CHECK(first.clip == Clip{folder / "data/x.mkv"});
  CHECK(first.options == Words{"1.", "2.", "3.", "4."});
  CHECK(first.prompt.ends_with(
      "correct option.\nHow many?\nA. 1.\nB. 2.\nC. 3.\nD. 4.\nThe best answer is:"));
  CHECK(benchmark->missing_videos() == Words{folder / "data/y.mp4"});
  const std::vector<double> seconds{1, 2.4, 4, 3600.5};
  CHECK(benchmark->subtitles(first, seconds) ==
        "This video's subtitles are listed below:\none more\n1 < 3\n");
  CHECK(benchmark->subtitles(benchmark->questions().back(), seconds).empty());

  const Json score = score_of(*benchmark, {"Answer: C", "Answer: C", ""});
  CHECK(score["accuracy"] == 25);
  CHECK(score["unreadable"] == 1);
  CHECK(score["unanswered"] == 1);
  CHECK(score["tasks"].size() == 4);
  CHECK(score["tasks"]["duration"]["short"]["accuracy"] == 50);
  CHECK(benchmark->submission({}).is_null());
  CHECK(score_table("video_mme", score, false) ==
        "Video-MME: 25.00%, 1 of 4 right; 4 asked, 1 unreadable, 1 unanswered\n");
  CHECK_THAT(score_table("video_mme", score, true),
             Catch::Matchers::ContainsSubstring("short   50.00%  1 of 2\n    long     0.00%"));
}

TEST_CASE("MVBench keeps the bounds of the tasks that have them, and pools its questions",
          "[scoring]") {
  const Folder folder;
  Json bounded = colour_questions({"red"});
  bounded[0].update({{"start", 1.5}, {"end", 9}});
  for (const char* task :
       {"action_localization", "action_sequence", "episodic_reasoning", "moving_count"})
    folder.write(fmt::format("json/{}.json", task), dump_json(bounded));
  folder.write("json/state_change.json", dump_json(colour_questions({"blue", "blue"})));
  folder.write("json/my_notes.json", "[]");
  folder.write("video/sta/sta_video_segment/0.mp4", "");
  folder.write("video/data0613/star/Charades_v1_480/0.mp4", "");
  const auto benchmark = open_video_benchmark("mvbench", folder.path());
  const auto& questions = benchmark->questions();
  CHECK(questions[0].clip == Clip{folder / "video/sta/sta_video_segment/0.mp4"});
  CHECK(questions[1].clip == Clip{folder / "video/data0613/star/Charades_v1_480/0.mp4", 1.5, 9});
  CHECK(questions[2].clip == Clip{folder / "video/tvqa/frames_fps3_hq/0.mp4", 1.5, 9, 3});
  CHECK(questions[3].clip == Clip{folder / "video/clevrer/video_validation/0.mp4"});
  CHECK(questions[5].id == "state_change/2");
  CHECK(
      questions[0].prompt.ends_with("\nQuestion: Which colour?\nOptions:\n(A) red\n(B) green\n(C) "
                                    "blue\nOnly give the best option."));
  // An empty reply stays in the denominator.
  CHECK(score_of(*benchmark, {"(A) red", "", "", "", "(C)", "C"})["accuracy"] == 50);
  CHECK(open_video_benchmark("mvbench", folder / "json")->questions()[1].clip == questions[1].clip);
  REQUIRE_REFUSED(open_video_benchmark("mvbench", folder / "json/my_notes.json"),
                  "named after a task");
}

TEST_CASE("MLVU's score is the mean of its tasks, not of its questions", "[scoring]") {
  const Folder folder;
  folder.write("MLVU/json/1_plotQA.json",
               dump_json(colour_questions({"red", "red", "red", "red"})));
  folder.write("MLVU/json/2_needle.json", dump_json(colour_questions({"pink", "green"})));
  folder.write("MLVU/json/9_summary.json",
               R"([{"video": "1.mp4", "question": "?", "answer": "."}])");
  const auto benchmark = open_video_benchmark("mlvu", folder.path());
  CHECK(benchmark->questions().back().clip.path == folder / "MLVU/video/2_needle/1.mp4");
  const Json score = score_of(*benchmark, {"A)", "B)", "B)", "B)", "B) green"});
  CHECK(score["accuracy"] == 62.5);
  CHECK(score["correct"] == 2);
  CHECK(score["left_out"] == Json::array({"needle/1"}));
}

TEST_CASE("MLVU's copy gives the questions of the original", "[scoring]") {
  const Folder folder;
  const auto original = open_video_benchmark(
      "mlvu", folder.write("4_count.json", dump_json(colour_questions({"blue"}))));
  folder.write("0.mp4", "");
  const auto copy = open_video_benchmark(
      "mlvu",
      folder.write(
          "mlvu/test.jsonl",
          R"({"video_name": "0.mp4", "question": "Which colour?\n(A) red\n(B) green\n(C) blue\n", )"
          R"("answer": "C", "task_type": "count", "question_id": "Q0"})"));
  CHECK(copy->fingerprint() == original->fingerprint());
  CHECK(copy->missing_videos().empty());
}

TEST_CASE("LongVideoBench shows only the stated span, with subtitles of either shape",
          "[scoring]") {
  const Folder folder;
  Json records = Json::parse(R"([
    {"id": "a_0", "video_path": "a.mp4", "subtitle_path": "a_en.json", "question": "Who?",
     "candidates": ["x", "y", "z"], "correct_choice": 2, "duration": 14.5, "duration_group": 15,
     "question_category": "S2E", "starting_timestamp_for_subtitles": 100},
    {"id": "b_0", "video_path": "b.mp4", "subtitle_path": "b_en.json", "question": "Who?",
     "option0": "x", "option1": "y", "option2": "z", "option3": "w", "option4": "N/A",
     "correct_choice": 0, "duration": 50, "duration_group": 60, "question_category": "S2E"}])");
  folder.write("lvb_val.json", dump_json(records));
  folder.write("subtitles/a_en.json",
               R"([{"start": "00:00:02.000", "end": "00:00:04.000", "line": "before"},
      {"start": "00:01:42.000", "end": "00:01:44.000", "line": "within"},
      {"start": "00:01:50.200", "end": "00:01:50.400", "line": "brief"}])");
  folder.write(
      "subtitles/b_en.json",
      R"([{"timestamp": [0.0, 2.0], "text": "no"}, {"timestamp": [8.0, null], "text": "open"}])");
  const auto benchmark = open_video_benchmark("longvideobench", folder.path());
  const auto& questions = benchmark->questions();
  CHECK(questions[0].clip == Clip{folder / "videos/a.mp4", std::nullopt, 14.5});
  CHECK(questions[0].prompt.starts_with("Question: Who?\nA. x\nB. y\nC. z\nAnswer with"));
  CHECK(questions[1].options.size() == 4);
  const std::vector<double> seconds{3, 10};
  CHECK(benchmark->subtitles(questions[0], seconds).ends_with(":\nwithin\nbrief\n"));
  CHECK(benchmark->subtitles(questions[1], seconds).ends_with(":\nopen\n"));
  CHECK(score_of(*benchmark, {"C", "E"})["tasks"]["duration_group"]["15"]["accuracy"] == 100);

  records[1].erase("correct_choice");
  REQUIRE_REFUSED(
      open_video_benchmark("longvideobench", folder.write("odd.json", dump_json(records))),
      "odd.json: record 2: expected a number as \"correct_choice\", found none");
  records[0].erase("correct_choice");
  const Json hidden =
      score_of(*open_video_benchmark("longvideobench",
                                     folder.write("lvb_test_wo_gt.json", dump_json(records))),
               {"A"});
  CHECK(hidden["accuracy"].is_null());
  CHECK(
      score_table("longvideobench", hidden, true).starts_with("LongVideoBench: no public answers"));
}

TEST_CASE("EgoSchema scores its public answers, and submits all", "[scoring]") {
  const Folder folder;
  Json records;
  for (const char* video : {"u1", "u2", "u3", "u4"}) {
    records.push_back({{"q_uid", video}, {"question", "What does c do?"}});
    for (int index = 0; index < 5; ++index)
      records.back()[fmt::format("option {}", index)] = fmt::format("C does {}.", index);
  }
  folder.write("questions.json", dump_json(records));
  const fs::path subset = folder.write("subset_answers.json", R"({"u1": 4, "u3": 0})");
  const auto benchmark = open_video_benchmark("egoschema", folder.path());
  Replies replies = replies_to(*benchmark, {"C does 4.", "", "C does nothing."});
  replies["u2"] = {.option = 3};
  const Json score = benchmark->score(replies);
  CHECK(score["accuracy"] == 50);
  CHECK(score["questions"] == 2);
  CHECK(score["asked"] == 4);
  CHECK(benchmark->submission(replies) == Json{{"u1", 4}, {"u2", 3}, {"u3", -1}, {"u4", -1}});
  CHECK(open_video_benchmark("egoschema", subset)->questions().size() == 2);
}

TEST_CASE("an Event-Bench question counts only if every rotation is right", "[scoring]") {
  const Folder folder;
  std::string lines;
  for (Json record : colour_questions({"green", "(C) blue", "red", "red"})) {
    record["task"] = lines.empty() ? "Causal Reasoning" : "Event Description";
    lines += dump_json(record) + "\n";
  }
  folder.write("test.jsonl", lines);
  const auto benchmark = open_video_benchmark("event_bench", folder.path());
  CHECK(benchmark->questions()[1].prompt.starts_with("Which colour?\nA. green\nB. blue\nC. red\n"));
  // The authors' scorer would mark the third, with its empty replies, right.
  const Json score =
      score_of(*benchmark, {"B", "A", "C", "C", "B", "B", "", "", " ", "red", "red", "red"});
  CHECK(score["accuracy"] == 50);
  CHECK(score["questions"] == 4);
  CHECK(score["unreadable"] == 3);
  CHECK(score["tasks"]["task"]["Event Description"]["correct"] == 1);
}

TEST_CASE("a VNBench video needs all four tries, and its options may be numbers", "[scoring]") {
  const Folder folder;
  Json records;
  for (int attempt = 0; attempt < 4; ++attempt) {
    for (const std::string name : {"a_cnt_edit1", "b_cnt_edit1", "a_ret_insert1"}) {
      records.push_back({{"video", "./VNBench/" + name + ".mp4"},
                         {"question", "How many?"},
                         {"options", {3, 5, 7, 9}},
                         {"gt", 3 + 2 * attempt},
                         {"type", name.substr(2)},
                         {"try", attempt}});
    }
  }
  const fs::path file = folder.write("VNBench-main-4try.json", dump_json(records));
  const auto benchmark = open_video_benchmark("vnbench", folder.path());
  CHECK(benchmark->questions()[1].id == "a_cnt_edit1_1");
  CHECK(benchmark->questions()[1].clip.path == folder / "VNBench/a_cnt_edit1.mp4");
  const Json score =
      score_of(*benchmark, {"A", "B", "C", "D", "A", "B", "C", "C", "3", "5", "7", "9"});
  CHECK(score["accuracy"] == 75);
  CHECK(score["tasks"]["ability"]["counting"]["accuracy"] == 50);
  CHECK(score["tasks"]["task"]["ret_insert1"]["accuracy"] == 100);
  records.erase(11);
  folder.write(file, dump_json(records));
  REQUIRE_REFUSED(open_video_benchmark("vnbench", file),
                  "4 tries of the video \"a_ret_insert1\", found 3");
}

}  // namespace phasor::test
