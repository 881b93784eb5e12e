#pragma once

#include "launch/arena/arena_job.h"
#include "launch/report/comparison.h"

namespace phasor {

enum class MeasureGroup : uint8_t { TrainingSize, Beyond, Cost };

/// How one entrant stands to another on a measure.
struct Duel {
  /// `Tie` if they are sure to be close, and `Unresolved` if the seeds do not tell.
  enum class Outcome : uint8_t { Better, Worse, Tie, Unresolved };

  Outcome outcome;
  /// Over the seeds that both have.
  Estimate difference;

  bool is_decided() const { return outcome == Outcome::Better || outcome == Outcome::Worse; }
  const char* word() const;
};

/// One column of the leaderboard.
struct Measure {
  std::string id;  ///< `language@128`
  MeasureGroup group = MeasureGroup::Cost;
  bool lower_is_better = true;
  /// A difference up to this is a tie, however sure.
  double resolution = 0;
  int decimals = 0;
  /// It does not vary by chance, so a difference needs no interval.
  bool is_exact = false;
  /// By entrant and seed. An entrant that cannot take the size has none, and nor has one with a
  /// seed that diverged: the mean of the others would flatter it.
  std::vector<std::map<int64_t, double>> values;
  /// By entrant, once it is on a leaderboard: 1, plus 1 for each other entrant that is better, and
  /// a half for each that is neither better nor worse. So noise earns no good rank. One without a
  /// value is worse than all that have one.
  std::vector<double> ranks;

  std::optional<Estimate> of(size_t entrant) const;
  /// None without a seed in common.
  std::optional<Duel> duel(size_t entrant, size_t other) const;
  /// Whether another entrant has the same rank.
  bool shares_rank(size_t entrant) const;
  /// The mean, negated if higher is better. Infinite without one.
  double shortfall(size_t entrant) const;
  /// The entrant with the best mean.
  size_t leader() const;
  std::string text(double value, bool with_sign = false) const;
};

struct Leaderboard {
  std::string title;
  std::vector<Entrant> entrants;
  std::vector<Measure> measures;
  /// What a reader must know before trusting the figures.
  std::vector<std::string> notes;

  /// Ranks the entrants by it.
  void add(Measure measure);
  /// Over the measures of quality.
  double mean_rank(size_t entrant) const;
  /// The entrants by that, the best first. Among equals, the order of their means decides.
  std::vector<size_t> order() const;
  /// The first rival, or else the last entrant.
  size_t baseline() const;
};

/// Of an arena whose sweeps have all finished.
Leaderboard read_leaderboard(const ArenaRequest& request, const std::vector<StageSweep>& stages);

/// A few sentences on where an entrant wins, loses or is unresolved.
std::string verdict_on(const Leaderboard& board, size_t entrant);

/// Writes its page, tables and charts into `folder`, and returns what to print.
std::string write_leaderboard(const Leaderboard& board, const fs::path& folder, bool as_json);

}  // namespace phasor
