#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "launch/arena/leaderboard.h"
#include "platform/core/random.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Measure loss_measure(const std::string& id, const std::vector<std::vector<double>>& by_entrant) {
  Measure measure{.id = id, .group = MeasureGroup::TrainingSize, .resolution = 0.002};
  for (const std::vector<double>& values : by_entrant) {
    std::map<int64_t, double>& own = measure.values.emplace_back();
    for (const double value : values) own.emplace(own.size(), value);
  }
  return measure;
}

std::string outcome_between(const std::vector<double>& first, const std::vector<double>& second) {
  return loss_measure("loss", {first, second}).duel(0, 1).value().word();
}

}  // namespace

TEST_CASE("a duel is decided by the paired interval", "[arena]") {
  // The differences have the deviation 0.1, and Student's t for two degrees of freedom is 4.3027.
  const Duel duel = loss_measure("loss", {{1, 5, 9}, {1.2, 5.3, 9.4}}).duel(0, 1).value();
  CHECK_THAT(duel.difference.margin.value(),
             Catch::Matchers::WithinAbs(0.43027 / std::sqrt(3), 1e-5));
  CHECK(duel.outcome == Duel::Outcome::Better);
  CHECK(outcome_between({1.2, 5.3, 9.4}, {1, 5, 9}) == "worse");
  CHECK(outcome_between({1, 5, 9}, {1.1, 5.2, 9.3}) == "unresolved");
  CHECK(outcome_between({1}, {9}) == "unresolved");
  CHECK(outcome_between({1, 5, 9}, {1, 5, 9}) == "tie");
  CHECK(outcome_between({1, 5, 9}, {1.001, 5.0011, 9.0012}) == "tie");
  // A mean of zero is no tie while the interval is wide.
  CHECK(outcome_between({1, 5, 9}, {0, 5, 10}) == "unresolved");
}

TEST_CASE("equal encodings are told apart in one duel of twenty", "[arena]") {
  constexpr int kDuels = 2000;
  int decided = 0;
  for (int duel = 0; duel < kDuels; ++duel) {
    const auto draw = [&](int which) {
      double sum = 0;
      for (int term = 0; term < 12; ++term) sum += RandomKey(duel).with(which).uniform(term);
      return sum;
    };
    const Measure measure =
        loss_measure("loss", {{draw(0), draw(1), draw(2)}, {draw(3), draw(4), draw(5)}});
    decided += measure.duel(0, 1).value().is_decided() ? 1 : 0;
  }
  CHECK(std::abs(decided - (kDuels / 20)) < 30);
}

TEST_CASE("ranks count those that are better, and the verdict names them", "[arena]") {
  Leaderboard board{.entrants = {{.label = "mine"},
                                 {.label = "a", .is_rival = true},
                                 {.label = "b", .is_rival = true}}};
  board.add(loss_measure("first", {{1, 1.1, 1.2}, {2, 2.2, 2.2}, {2.2, 2, 2.3}}));
  board.add(loss_measure("lost", {{3, 3.1, 3.3}, {1, 1.2, 1.2}, {}}));
  board.add(loss_measure("open", {{1, 2, 3}, {3, 1, 2}, {2, 3, 1}}));
  CHECK(board.measures[0].ranks == std::vector{1.0, 2.5, 2.5});
  CHECK(board.measures[1].ranks == std::vector{2.0, 1.0, 3.0});
  CHECK(board.measures[2].ranks == std::vector{2.0, 2.0, 2.0});
  CHECK_FALSE(board.measures[0].shares_rank(0));
  CHECK(board.measures[0].shares_rank(1));
  CHECK(board.mean_rank(2) == 2.5);
  CHECK_THAT(verdict_on(board, 0), ContainsSubstring("It beats all others on first.") &&
                                       ContainsSubstring("It loses on lost (to a).") &&
                                       ContainsSubstring("Nothing is resolved on open.") &&
                                       ContainsSubstring("Of its 5 comparisons 3 are decided"));
}

TEST_CASE("noise earns no good rank, and means order equal ranks", "[arena]") {
  Leaderboard board{.entrants = {{.label = "noisy"}, {.label = "poor"}, {.label = "good"}}};
  board.add(loss_measure("loss", {{0, 9, 3}, {2, 2.2, 2.2}, {1, 1.1, 1.2}}));
  CHECK(board.order() == std::vector<size_t>{2, 0, 1});
  board.measures.clear();
  board.add(loss_measure("loss", {{0, 9, 3}, {5, 1, 0}, {0, 0, 9}}));
  CHECK(board.mean_rank(0) == board.mean_rank(1));
  CHECK(board.order() == std::vector<size_t>{1, 2, 0});
}

TEST_CASE("a full arena has a leaderboard, whose ranks add up as places do", "[arena]") {
  constexpr int kEntrants = 100;
  Leaderboard board;
  for (int entrant = 0; entrant < kEntrants; ++entrant)
    board.entrants.push_back({.label = fmt::format("e{}", entrant), .is_rival = entrant >= 2});
  for (int stage = 0; stage < 2; ++stage) {
    std::vector<std::vector<double>> losses(kEntrants);
    for (int entrant = 1; entrant < kEntrants; ++entrant) {
      for (int seed = 0; seed < 3; ++seed)
        losses[entrant].push_back((entrant / 20.0) + RandomKey(stage).with(entrant).uniform(seed));
    }
    board.add(loss_measure(fmt::format("loss@{}", stage), losses));
  }
  const Folder folder;
  const Json data = Json::parse(write_leaderboard(board, folder.path(), /*as_json=*/true));
  double sum = 0;
  for (const Json& encoding : data.at("encodings")) {
    sum += encoding.at("mean_rank").get<double>();
    if (encoding.at("label") == "e0") continue;
    // The rank follows from the duels that a reader sees. Each beats e0, which has no figure.
    const Json& figure = encoding.at("figures").at("loss@0");
    double rank = 1;
    for (const Json& duel : figure.at("against")) {
      if (duel.at("outcome") != "better") rank += duel.at("outcome") == "worse" ? 1 : 0.5;
    }
    CHECK(figure.at("rank") == rank);
  }
  CHECK_THAT(sum, Catch::Matchers::WithinAbs(kEntrants * (kEntrants + 1) / 2.0, 1e-9));
  CHECK(data["encodings"].back()["label"] == "e0");
  CHECK(data["encodings"].back()["mean_rank"] == kEntrants);
}

TEST_CASE("every built-in encoding is a rival in some battery", "[arena]") {
  std::set<std::string> rivals;
  for (const std::string& task : kArenaTasks) {
    const std::vector<std::string> own = battery_for(task, "cpu", false).all_rivals;
    rivals.insert(own.begin(), own.end());
  }
  const Json listed = Json::parse(phasor_output({"encodings", "list", "--json"}));
  for (const Json& encoding : listed.at("encodings")) CHECK(rivals.erase(encoding["name"]) == 1);
  CHECK(rivals.empty());
}

}  // namespace phasor::test
