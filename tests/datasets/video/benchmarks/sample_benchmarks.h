#pragma once

#include <catch2/catch_approx.hpp>

#include "datasets/video/benchmarks/replies.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor {

inline std::ostream& operator<<(std::ostream& out, const Reply& reply) {
  return out << dump_json(reply.text) << ' ' << reply.option.value_or(-1);
}

}  // namespace phasor

namespace phasor::test {

using Words = std::vector<std::string>;

/// Records as MVBench and MLVU have them, one for each answer. The options are red, green and blue.
inline Json colour_questions(const Words& answers) {
  Json records = Json::array();
  for (const std::string& answer : answers) {
    records.push_back({{"video", fmt::format("{}.mp4", records.size())},
                       {"question", "Which colour?"},
                       {"candidates", {"red", "green", "blue"}},
                       {"answer", answer}});
  }
  return records;
}

/// To the first questions, in their order.
inline Replies replies_to(const VideoBenchmark& benchmark, const Words& texts) {
  Replies replies;
  for (size_t index = 0; index < texts.size(); ++index)
    replies[benchmark.questions().at(index).id] = {texts[index]};
  return replies;
}

inline Json score_of(const VideoBenchmark& benchmark, const Words& texts) {
  return benchmark.score(replies_to(benchmark, texts));
}

}  // namespace phasor::test
