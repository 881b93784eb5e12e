#include "datasets/video/chat/moving_shapes.h"

#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "tests/datasets/sample_text.h"
#include "tests/datasets/video/preparation.h"

namespace phasor::test {
namespace {

/// The bright pixels of a frame.
struct Blob {
  explicit Blob(const std::string& encoded) {
    const Image frame = decode_image(encoded);
    const int64_t side = frame.size().rows;
    for (int64_t i = 0; i < side * side; ++i) {
      const uint8_t* pixel = frame.row(0) + (3 * i);
      if (std::max(pixel[0], pixel[2]) < 128) continue;
      colour = pixel[0] > pixel[2] ? "red" : "blue";
      pixels.push_back(i);
      const int64_t row = i / side;
      halves.insert(row < side / 2 ? "top" : "bottom");
      halves.insert(i % side < side / 2 ? "left" : "right");
    }
  }

  std::string colour;
  Numbers pixels;
  std::set<std::string> halves;
};

std::string answer_from_pixels(const std::string& kind, const Texts& frames) {
  const Blob first(frames.front());
  const Blob last(frames.back());
  if (kind == "order") return first.colour;
  const std::map<std::string, std::string> towards{
      {"top", "up"}, {"bottom", "down"}, {"left", "left"}, {"right", "right"}};
  std::string answer;
  for (const std::string& half : last.halves) {
    if (kind == "place" && first.halves.contains(half)) answer += half;
    if (kind == "direction" && !first.halves.contains(half)) answer += towards.at(half);
  }
  return answer;
}

}  // namespace

TEST_CASE("A needle's cross shows once among 4 or 12 frames, as its answers say",
          "[moving_shapes]") {
  const Folder folder;
  prepare_moving_shapes({.out = folder / "out", .videos = 32, .frames = 12, .needle = true});
  const ConversationDataset data(folder / "out");
  const std::map<std::array<bool, 3>, std::string> colours{{{true, false, false}, "red"},
                                                           {{false, true, false}, "green"},
                                                           {{false, false, true}, "blue"},
                                                           {{true, true, false}, "yellow"}};
  for (const auto& [id, record] : stored_records(folder / "out", "train")) {
    Texts answers;
    std::array<std::set<std::string>, 3> shown;  // by the place within a quarter
    const Texts frames = data.medium(record.media.at(0)).frames;
    for (size_t place = 0; place < frames.size(); ++place) {
      const Image frame = decode_image(frames[place]);
      const auto lit = [&](int64_t y, int64_t x) {
        const uint8_t* pixel = frame.row(y) + (3 * x);
        return std::array{pixel[0] > 128, pixel[1] > 128, pixel[2] > 128};
      };
      for (const auto& [corner, y, x] :
           {std::tuple("nw", 8, 8), {"ne", 8, 24}, {"sw", 24, 8}, {"se", 24, 24}}) {
        // Of the three shapes, only a cross lacks this point near its diagonal.
        const int64_t diagonal =
            colours.contains(lit(y, x + 6)) && colours.contains(lit(y + 1, x + 6)) ? 4 : 3;
        if (!colours.contains(lit(y, x))) continue;
        shown.at(place % 3).insert({colours.at(lit(y, x)), corner});
        if (colours.contains(lit(y + diagonal, x + diagonal))) continue;
        CHECK(place % 3 == 1);
        answers.push_back(record.kind == "colour" ? colours.at(lit(y, x)) : corner);
      }
    }
    CHECK(answers == Texts{record.turns.at(1).parts.at(0).text});
    for (const auto& colours_and_corners : shown) CHECK(colours_and_corners.size() == 8);
  }
}

TEST_CASE("Of the moving shapes, only the place can be told from shuffled frames",
          "[moving_shapes]") {
  const Folder folder;
  const auto [frames, side] = GENERATE(std::pair(4, 32), std::pair(3, 20));
  prepare_moving_shapes({folder / "out", 5, 160, frames, side});
  const ConversationDataset data(folder / "out");
  CHECK(data.frames() == frames);
  std::map<std::string, std::set<Texts>> videos;
  for (const auto& [split, count] : {std::pair("train", 160), {"val", 16}}) {
    std::map<std::string, int> answers;
    // What is left of a record when its frames lose their order.
    std::map<std::tuple<std::string, std::string, std::multiset<std::string>>,
             std::multiset<std::string>>
        bags;
    for (const auto& [id, record] : stored_records(folder / "out", split)) {
      const Texts shown = data.medium(record.media.at(0)).frames;
      const std::string& answer = record.turns.at(1).parts.at(0).text;
      REQUIRE(std::ssize(shown) == frames);
      REQUIRE(answer == answer_from_pixels(record.kind, shown));
      ++answers[record.kind + " " + answer];
      bags[{record.kind, record.turns[0].parts.at(1).text, {shown.begin(), shown.end()}}].insert(
          answer);
      videos[split].insert(shown);
    }
    CHECK(answers.size() == 10);
    for (const auto& [answer, times] : answers) {
      CHECK(times == count / (answer.starts_with("order") ? 2 : 4));
    }
    for (const auto& [bag, possible] : bags) {
      const size_t choices = std::get<0>(bag) == "place" ? 1 : 2;
      REQUIRE(possible.count(*possible.begin()) * choices == possible.size());
    }
  }
  CHECK(std::ranges::none_of(videos["val"],
                             [&](const Texts& video) { return videos["train"].contains(video); }));
}

TEST_CASE("The moving shapes follow their seed", "[moving_shapes]") {
  const Folder folder;
  const auto fingerprint = [&](const char* out, uint64_t seed) {
    prepare_moving_shapes({folder / out, seed, 5});
    return ConversationDataset(folder / out).fingerprint();
  };
  CHECK(fingerprint("a", 1) == fingerprint("b", 1));
  CHECK(fingerprint("a", 1) != fingerprint("c", 2));
  REQUIRE_REFUSED(prepare_moving_shapes({.out = folder / "d", .frames = 1}),
                  "--frames: expected 2 to");
}

}  // namespace phasor::test
