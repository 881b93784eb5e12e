#include <numeric>
#include <ranges>

#include "launch/arena/leaderboard.h"

namespace phasor {
namespace {

double share_lost(const Measure& measure, size_t entrant, size_t other) {
  const bool has_other = !measure.values[other].empty();
  if (measure.values[entrant].empty() == has_other) return has_other ? 1 : 0;
  const std::optional<Duel> duel = measure.duel(entrant, other);
  if (!duel || !duel->is_decided()) return 0.5;
  return duel->outcome == Duel::Outcome::Worse ? 1 : 0;
}

}  // namespace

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
  const bool is_sure = is_exact || (margin && is_resolved(duel.difference, 1));
  if (size <= resolution && (is_sure || (margin && size + *margin <= resolution))) {
    duel.outcome = Duel::Outcome::Tie;
  } else if (is_sure) {
    duel.outcome = (duel.difference.mean < 0) == lower_is_better ? Duel::Outcome::Better
                                                                 : Duel::Outcome::Worse;
  }
  return duel;
}

bool Measure::shares_rank(size_t entrant) const {
  return std::ranges::count(ranks, ranks[entrant]) > 1;
}

double Measure::shortfall(size_t entrant) const {
  // `of` also finds an interval, which is too slow for every pair in `order`.
  const auto all = std::views::values(values[entrant]);
  if (all.empty()) return INFINITY;
  const double mean =
      std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  return lower_is_better ? mean : -mean;
}

size_t Measure::leader() const {
  return std::ranges::min(std::views::iota(size_t{0}, values.size()), {},
                          [&](size_t entrant) { return shortfall(entrant); });
}

std::string Measure::text(double value, bool with_sign) const {
  return with_sign ? fmt::format("{:+.{}f}", value, decimals)
                   : fmt::format("{:.{}f}", value, decimals);
}

void Leaderboard::add(Measure measure) {
  measure.ranks.assign(entrants.size(), 1);
  for (size_t entrant = 0; entrant < entrants.size(); ++entrant) {
    for (size_t other = 0; other < entrant; ++other) {
      const double lost = share_lost(measure, entrant, other);
      measure.ranks[entrant] += lost;
      measure.ranks[other] += 1 - lost;
    }
  }
  measures.push_back(std::move(measure));
}

double Leaderboard::mean_rank(size_t entrant) const {
  std::vector<double> ranks;
  for (const Measure& measure : measures) {
    if (measure.group != MeasureGroup::Cost) ranks.push_back(measure.ranks[entrant]);
  }
  return std::reduce(ranks.begin(), ranks.end()) / static_cast<double>(ranks.size());
}

std::vector<size_t> Leaderboard::order() const {
  std::multimap<std::pair<double, int64_t>, size_t> by_rank;
  for (size_t entrant = 0; entrant < entrants.size(); ++entrant) {
    int64_t better_means = 0;
    for (const Measure& measure : measures) {
      if (measure.group == MeasureGroup::Cost) continue;
      better_means += std::ranges::count_if(
          std::views::iota(size_t{0}, entrants.size()),
          [&](size_t other) { return measure.shortfall(other) < measure.shortfall(entrant); });
    }
    by_rank.emplace(std::pair(mean_rank(entrant), better_means), entrant);
  }
  const auto all = std::views::values(by_rank);
  return {all.begin(), all.end()};
}

size_t Leaderboard::baseline() const {
  return std::min<size_t>(std::ranges::find_if(entrants, &Entrant::is_rival) - entrants.begin(),
                          entrants.size() - 1);
}

}  // namespace phasor
