#include <fmt/ranges.h>

#include "launch/arena/leaderboard.h"

namespace phasor {
namespace {

using Labels = std::vector<std::string>;

constexpr size_t kMostNamedRivals = 4;

std::string rivals_in_words(const Labels& rivals) {
  return rivals.size() > kMostNamedRivals ? fmt::format("{} others", rivals.size())
                                          : fmt::to_string(fmt::join(rivals, ", "));
}

/// One entrant's duels on the measures of quality.
struct DuelRecord {
  DuelRecord(const Leaderboard& board, size_t entrant) : ties(board.entrants.size()) {
    for (const Measure& measure : board.measures) {
      if (measure.group == MeasureGroup::Cost) continue;
      ++measures;
      std::map<Duel::Outcome, Labels> others;
      for (size_t other = 0; other < board.entrants.size(); ++other) {
        const std::optional<Duel> duel = measure.duel(entrant, other);
        if (other == entrant || !duel) continue;
        others[duel->outcome].push_back(board.entrants[other].label);
        ties[other] += duel->outcome == Duel::Outcome::Tie ? 1 : 0;
        duels.push_back(*duel);
      }
      file(measure.id, others, board.entrants.size() - 1);
    }
  }

  void file(const std::string& id, std::map<Duel::Outcome, Labels>& others, size_t count) {
    const Labels& beaten = others[Duel::Outcome::Better];
    const Labels& winners = others[Duel::Outcome::Worse];
    const Labels& open = others[Duel::Outcome::Unresolved];
    if (beaten.size() == count) {
      best.push_back(id);
    } else if (!winners.empty()) {
      lost.push_back(fmt::format("{} (to {})", id, rivals_in_words(winners)));
    } else if (!beaten.empty()) {
      won.push_back(fmt::format("{} (over {})", id, rivals_in_words(beaten)));
    } else {
      (!open.empty()                         ? unresolved
       : !others[Duel::Outcome::Tie].empty() ? level
                                             : missing)
          .push_back(id);
    }
  }

  Labels best, won, lost, level, unresolved, missing;
  size_t measures = 0;
  std::vector<size_t> ties;  ///< By entrant.
  std::vector<Duel> duels;
};

std::string cost_sentence(const Leaderboard& board, size_t entrant) {
  const size_t other = board.baseline();
  Labels parts;
  for (const Measure& measure : board.measures) {
    const std::optional<Duel> duel = measure.duel(entrant, other);
    if (measure.group != MeasureGroup::Cost || !duel) continue;
    const double ratio = measure.of(entrant).value().mean / measure.of(other).value().mean;
    if (measure.id == "parameters") {
      parts.push_back(fmt::format("{:+.0f} parameters", duel->difference.mean));
    } else {
      parts.push_back(
          fmt::format("{:.2f} times the {}{}", ratio, measure.is_exact ? "memory" : "step time",
                      duel->outcome == Duel::Outcome::Unresolved ? " (unresolved)" : ""));
    }
  }
  if (entrant == other || parts.empty()) return "";
  return fmt::format(" Beside {} it has {}.", board.entrants[other].label, fmt::join(parts, ", "));
}

}  // namespace

std::string verdict_on(const Leaderboard& board, size_t entrant) {
  const DuelRecord record(board, entrant);
  const double own = board.mean_rank(entrant);
  Labels ahead;
  Labels twins;
  for (const size_t other : board.order()) {
    if (board.mean_rank(other) < own) ahead.push_back(board.entrants[other].label);
    if (record.ties[other] == record.measures) twins.push_back(board.entrants[other].label);
  }
  std::string text = fmt::format(
      "{} has a mean rank of {:.2f} among {} encodings, {}.", board.entrants[entrant].label, own,
      board.entrants.size(),
      ahead.empty() ? "and no other has a better one" : "behind " + rivals_in_words(ahead));
  for (const auto& [words, names] : std::initializer_list<std::pair<const char*, const Labels&>>{
           {"On every measure of quality it ties with", twins},
           {"It beats all others on", record.best},
           {"It wins without a loss on", record.won},
           {"It loses on", record.lost},
           {"It ties with all others on", record.level},
           {"Nothing is resolved on", record.unresolved},
           {"Figures to compare are missing on", record.missing}}) {
    if (!names.empty()) text += fmt::format(" {} {}.", words, fmt::join(names, "; "));
  }
  text += cost_sentence(board, entrant);
  const int64_t all = std::ssize(record.duels);
  const auto decided = std::ranges::count_if(record.duels, &Duel::is_decided);
  if (decided == 0) return text;
  return text +
         fmt::format(
             " Of its {} comparisons {} are decided, each at 95%, and {} of those hold after "
             "Bonferroni's correction.",
             all, decided, std::ranges::count_if(record.duels, [&](const Duel& duel) {
               return duel.is_decided() && is_resolved(duel.difference, all);
             }));
}

}  // namespace phasor
