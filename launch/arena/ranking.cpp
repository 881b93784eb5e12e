#include <numeric>
#include <ranges>

#include "launch/arena/leaderboard.h"

namespace phasor {

const char* Duel::word() const {
  return std::array{"better", "worse", "tie", "unresolved"}.at(static_cast<size_t>(outcome));
}

std::optional<Estimate> Measure::of(size_t entrant) const {
  const auto all = std::views::values(values[entrant]);
  return all.empty() ? std::nullopt : std::optional(estimate({all.begin(), all.end()}));
}

std::optional<Duel> Measure::duel(size_t entrant, size_t other) const {
  std::vector<double> differences;
  for (const auto& [seed, value] : values[entrant]) {
    if (values[other].contains(seed)) differences.push_back(value - values[other].at(seed));
  }
  if (differences.empty()) return std::nullopt;
  Duel duel{Duel::Outcome::Unresolved, estimate(differences)};
  const double size = std::abs(duel.difference.mean);
  const std::optional<double> margin = duel.difference.margin;
  const bool is_sure = is_exact || (margin && infer(duel.difference, 1).is_resolved);
  if (size <= resolution && (is_sure || (margin && size + *margin <= resolution))) {
    duel.outcome = Duel::Outcome::Tie;
  } else if (is_sure) {
    duel.outcome = (duel.difference.mean < 0) == lower_is_better ? Duel::Outcome::Better
                                                                 : Duel::Outcome::Worse;
  }
  return duel;
}

int64_t Measure::rank(size_t entrant) const {
  return 1 + std::ranges::count_if(std::views::iota(size_t{0}, values.size()), [&](size_t other) {
           if (values[entrant].empty()) return !values[other].empty();
           const std::optional<Duel> found = duel(entrant, other);
           return found && found->outcome == Duel::Outcome::Worse;
         });
}

bool Measure::shares_rank(size_t entrant) const {
  return std::ranges::count(std::views::iota(size_t{0}, values.size()), rank(entrant),
                            [&](size_t other) { return rank(other); }) > 1;
}

size_t Measure::leader() const {
  return std::ranges::min(std::views::iota(size_t{0}, values.size()), {}, [&](size_t entrant) {
    const std::optional<Estimate> own = of(entrant);
    return !own ? INFINITY : lower_is_better ? own->mean : -own->mean;
  });
}

std::string Measure::text(double value, bool with_sign) const {
  return with_sign ? fmt::format("{:+.{}f}", value, decimals)
                   : fmt::format("{:.{}f}", value, decimals);
}

double Leaderboard::mean_rank(size_t entrant) const {
  std::vector<double> ranks;
  for (const Measure& measure : measures) {
    if (measure.group != MeasureGroup::Cost)
      ranks.push_back(static_cast<double>(measure.rank(entrant)));
  }
  return estimate(ranks).mean;
}

std::vector<size_t> Leaderboard::order() const {
  std::multimap<double, size_t> by_rank;
  for (size_t entrant = 0; entrant < entrants.size(); ++entrant)
    by_rank.emplace(mean_rank(entrant), entrant);
  const auto all = std::views::values(by_rank);
  return {all.begin(), all.end()};
}

size_t Leaderboard::baseline() const {
  return std::min<size_t>(std::ranges::find_if(entrants, &Entrant::is_rival) - entrants.begin(),
                          entrants.size() - 1);
}

}  // namespace phasor
