#include "datasets/video/chat/sequence.h"

#include <catch2/catch_test_macros.hpp>

#include "platform/core/random.h"

namespace phasor::test {

TEST_CASE("a cut keeps every answer that fits, and never splits a video", "[video]") {
  const std::vector media{Segment::video(3, 2, 2), Segment::image(2, 3)};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const RandomKey key(seed);
    ChatTokens tokens;
    std::vector<int64_t> flat;  // one entry for each token, and -1 - k for those of medium k
    std::vector<int64_t> answers;
    for (int32_t i = 0; i < 20; ++i) {
      const auto kind = static_cast<int32_t>(key.below(8, i));
      const int32_t id = kind < 2 ? -1 - kind : i;
      tokens.ids.push_back(id);
      tokens.supervised.push_back(kind > 5 ? 1 : 0);
      if (kind > 5 && i > 0) answers.push_back(std::ssize(flat));
      flat.insert(flat.end(), kind < 2 ? media[kind].tokens() : 1, id);
    }
    const auto limit = static_cast<int64_t>(key.below(flat.size() + 5, 99));
    const bool loses_some =
        std::erase_if(answers, [&](int64_t place) { return place > limit; }) > 0;
    const Sequence sequence = training_sequence(tokens, media, limit);
    std::vector<int64_t> read;
    auto id = sequence.ids.begin();
    auto medium = sequence.media.begin();
    for (const Segment& segment : sequence.segments) {
      if (segment.kind == TokenKind::Text) {
        read.insert(read.end(), id, id + segment.tokens());
        id += segment.tokens();
        continue;
      }
      REQUIRE(segment == media[*medium]);
      read.insert(read.end(), segment.tokens(), -1 - *medium++);
    }
    REQUIRE(read ==
            std::vector(flat.begin(), flat.begin() + (answers.empty() ? 0 : answers.back())));
    REQUIRE(sequence.is_cut == loses_some);
    REQUIRE(sequence.targets.size() == answers.size());
    for (size_t i = 0; i < answers.size(); ++i)
      REQUIRE(
          (sequence.predicting[i] == answers[i] - 1 && sequence.targets[i] == flat[answers[i]]));
  }
}

}  // namespace phasor::test
