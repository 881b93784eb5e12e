#include "launch/trainer/monitor/monitor.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>

#include "tests/support/folder.h"

namespace phasor {
namespace {

using Steps = std::vector<int64_t>;

void run_steps(Monitor& monitor, int64_t first, int64_t last, int64_t total = 100) {
  for (int64_t step = first; step <= last; ++step) {
    const double loss = 1 / (3 * static_cast<double>(step));
    monitor.after_step({.step = step,
                        .total_steps = total,
                        .loss = loss,
                        .terms = {{"text", loss}},
                        .learning_rate = 0.5,
                        .gradient_norm = 2,
                        .tokens = 100,
                        .seconds = step % 2 == 0 ? 0.75 : 0.25,
                        .data_wait_seconds = 0.125});
  }
}

std::vector<Json> lines_of(const test::Folder& run) {
  std::vector<Json> lines;
  std::ifstream file(run / "metrics.jsonl");
  for (std::string text; std::getline(file, text);) lines.push_back(Json::parse(text));
  return lines;
}

Steps steps_with(const test::Folder& run, const char* key) {
  Steps steps;
  for (const Json& line : lines_of(run)) {
    if (line.contains(key)) steps.push_back(line["step"]);
  }
  return steps;
}

int events_with(const test::Folder& run, std::string_view tag) {
  int count = 0;
  for (const auto& entry : fs::directory_iterator(run / "tensorboard")) {
    const std::string bytes = read_file(entry.path(), 1 << 20);
    for (size_t at = bytes.find(tag); at != std::string::npos; at = bytes.find(tag, at + 1))
      ++count;
  }
  return count;
}

TEST_CASE("logged steps and the last one are in the file at once", "[monitor]") {
  const test::Folder run;
  Monitor monitor({.run = run.path(), .log_every = 2, .flops_per_token = 10, .peak_flops = 8000});
  run_steps(monitor, 1, 5, 5);
  REQUIRE(steps_with(run, "loss") == Steps{2, 4, 5});
  CHECK(lines_of(run)[0] == Json{{"step", 2},
                                 {"loss", 1.0 / 6},
                                 {"lr", 0.5},
                                 {"grad_norm", 2.0},
                                 {"tokens_per_second", 200.0},
                                 {"flops_per_second", 2000.0},
                                 {"utilisation", 0.25},
                                 {"step_seconds", 0.5},
                                 {"data_wait_seconds", 0.125}});
}

TEST_CASE("several loss terms are logged, and an unknown peak gives no utilisation", "[monitor]") {
  const test::Folder run;
  Monitor monitor({.run = run.path(), .log_every = 0});
  monitor.after_step({.step = 1, .total_steps = 1, .loss = 3, .terms = {{"a", 1}, {"b", 2}}});
  const Json line = lines_of(run).at(0);
  CHECK(line["terms"] == Json{{"a", 1.0}, {"b", 2.0}});
  CHECK(line["utilisation"].is_null());
  CHECK(events_with(run, "train/terms/b") == 1);
}

TEST_CASE("after a resume each step stands once in both logs", "[monitor]") {
  const test::Folder run;
  const Json eval{{"512", {{"loss", 2.5}, {"by_position", {1, 2}}}}};
  {
    Monitor monitor({.run = run.path(), .log_every = 100});
    run_steps(monitor, 1, 200, 500);
    monitor.evaluated(200, eval);
    monitor.sync();
    run_steps(monitor, 201, 400, 500);
    monitor.evaluated(400, eval);
  }
  std::ofstream(run / "metrics.jsonl", std::ios::app) << R"({"step":1)";
  Monitor monitor({.run = run.path(), .resumed_step = 200, .log_every = 100});
  CHECK(steps_with(run, "loss") == Steps{100, 200});
  monitor.evaluated(200, eval);
  run_steps(monitor, 201, 500, 500);
  monitor.evaluated(500, eval);
  CHECK(steps_with(run, "loss") == Steps{100, 200, 300, 400, 500});
  CHECK(steps_with(run, "eval") == Steps{200, 500});
  CHECK(lines_of(run).back() == Json{{"step", 500}, {"eval", eval}});
  CHECK(events_with(run, "train/loss") == 5);
  CHECK(events_with(run, "eval/512/loss") == 2);
  CHECK(events_with(run, "by_position") == 0);
}

TEST_CASE("an event file torn at any byte is cut back to whole records", "[monitor]") {
  const std::string first = encode_scalar_event(1, {{"a", 1}});
  const std::string both = first + encode_scalar_event(2, {{"a", 2}});
  for (size_t length = 0; length < both.size(); ++length) {
    const size_t whole = length < first.size() ? 0 : first.size();
    CHECK(event_bytes_until(both.substr(0, length), 2) == whole);
  }
  CHECK(event_bytes_until(both + std::string(100, '\0'), 2) == both.size());
}

}  // namespace
}  // namespace phasor
