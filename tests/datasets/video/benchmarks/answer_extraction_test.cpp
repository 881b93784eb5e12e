#include "datasets/video/benchmarks/answer_extraction.h"

#include <catch2/catch_test_macros.hpp>
#include <random>

#include "platform/core/json.h"

namespace phasor::test {
namespace {

/// The option's letter, or `-`.
char read_letter(std::string_view reply,
                 const std::vector<std::string>& options = {"A man runs.", "a dog", "C is cooking",
                                                            "a dog, then a cat"}) {
  const auto option = extract_option(reply, options);
  return option ? static_cast<char>('A' + *option) : '-';
}

}  // namespace

TEST_CASE("\"Answer: C\" reads as C, as do the other ways to choose it", "[scoring]") {
  for (const char* reply : {"Answer: C",
                            "C",
                            " c\n",
                            "C.",
                            "(C)",
                            "C)",
                            "[C]",
                            "(c) cooking",
                            "C. A man runs.",
                            "C: cooking",
                            "**C**",
                            "**Answer:** C",
                            "ANSWER: (C)",
                            "answer: c",
                            "C</s>",
                            "C<|im_end|>",
                            "The answer is C.",
                            "The best answer is: C",
                            "Best option: (C",
                            "Best Option:(C)",
                            "Based on the video, the correct option is C because a pot boils",
                            "C\nA pot boils.",
                            "Option A is wrong. The answer is C",
                            "I would pick option C here",
                            "A pot boils, so C.",
                            "C, since a pot boils",
                            "C is the best",
                            "<answer>C</answer>",
                            "\\boxed{C}",
                            "It is not A. It must be C.",
                            "c is cooking.",
                            "Answer: C is cooking",
                            "C C is cooking",
                            "C. caf\xC3"}) {
    CAPTURE(dump_json(reply));
    CHECK(read_letter(reply) == 'C');
  }
}

TEST_CASE("a reply that names no option, or several, is unreadable", "[scoring]") {
  for (const char* reply : {"",
                            " ",
                            "\n",
                            "</s>",
                            "Answer:",
                            "Answer",
                            "Because",
                            "Definitely",
                            "A woman walks.",
                            "The answer is a woman.",
                            "Answer: A woman walks",
                            "C is washing dishes.",
                            "E",
                            "(E) none",
                            "A or B",
                            "A, B",
                            "A/B",
                            "(A) and (C)",
                            "The answer is B or D.",
                            "Either B. Or D.",
                            "I cannot tell.",
                            "e.g. this",
                            "In 3D.",
                            "the U.S.A.",
                            "\xFF\xFE"}) {
    CAPTURE(dump_json(reply));
    CHECK(read_letter(reply) == '-');
  }
}

TEST_CASE("an option's text chooses it, and the longest that fits wins", "[scoring]") {
  CHECK(read_letter("a man runs") == 'A');
  CHECK(read_letter("A dog.") == 'B');
  CHECK(read_letter("The answer is a dog, then a cat.") == 'D');
  CHECK(read_letter("1", {"12", "1.5", "1"}) == 'C');
  CHECK(read_letter("1.5", {"12", "1.5", "1"}) == 'B');
  // Some of MVBench's options are letters themselves.
  CHECK(read_letter("A. l", {"l", "v", "a"}) == 'A');
  CHECK(read_letter("A", {"l", "v", "a"}) == 'A');
  CHECK(read_letter("a", {"l", "v", "a"}) == 'C');
  CHECK(extract_unlettered_option("Answer: No.", {"yes", "no"}) == 1);
  CHECK_FALSE(extract_unlettered_option("A", {"yes", "no"}));
}

TEST_CASE("a first sentence that states one option's text chooses it", "[scoring]") {
  const std::vector<std::string> ways{"clockwise", "Going down.", "going down fast", "not moving"};
  CHECK(read_letter("The lift is going down. It is not going down fast.", ways) == 'B');
  CHECK(read_letter("It is **going down fast**, as the floors show", ways) == 'C');
  CHECK(read_letter("What fits best:\n\n\"Not moving\"\nIt is not clockwise.", ways) == 'D');
  CHECK(read_letter("I count 15 in all.", {"1", "5", "15"}) == 'C');
  CHECK(extract_unlettered_option("I would say no.", {"yes", "no"}) == 1);
  for (const char* reply :
       {"It turns counterclockwise.", "It turns counter-clockwise.", "It is not going down.",
        "It isn't going down.", "I cannot tell whether it turns clockwise.", "Is it going down?",
        "It turns clockwise while going down.", "It is a lift. It is going down."}) {
    CAPTURE(reply);
    CHECK(read_letter(reply, ways) == '-');
  }
  CHECK(read_letter("It lasts 1.5 seconds.", {"1", "5"}) == '-');
  CHECK(read_letter("It shows a letter.", {"l", "v", "a"}) == '-');
  CHECK_FALSE(extract_unlettered_option("I have no idea.", {"yes", "no"}));
}

TEST_CASE("any reply reads alike before and after it is saved", "[scoring]") {
  const std::vector<std::string> pieces{"A",    "B",    "c",    "Z",       "(",    ")",    ".",
                                        " ",    "\n",   "*",    ":",       ",",    "é",    "1",
                                        " or ", "\xC3", "\xFF", "Answer:", "</s>", "a dog"};
  std::mt19937 random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string reply;
    for (auto count = random() % 8; count > 0; --count) reply += pieces[random() % pieces.size()];
    const char letter = read_letter(reply);
    REQUIRE((letter == '-' || (letter >= 'A' && letter <= 'D')));
    REQUIRE(letter == read_letter(Json::parse(dump_json(reply)).get<std::string>()));
  }
}

TEST_CASE("an answer is found at the end of a very long reply", "[scoring]") {
  std::string reply;
  while (reply.size() < 200'000) reply += "The answer is hard to see *here*. ";
  CHECK(read_letter(reply + "Answer: B") == 'B');
}

}  // namespace phasor::test
