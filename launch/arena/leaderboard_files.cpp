#include "launch/arena/leaderboard.h"
#include "launch/report/page.h"
#include "launch/report/report_files.h"
#include "launch/report/table.h"

namespace phasor {
namespace {

std::vector<size_t> newcomers_of(const Leaderboard& board) {
  std::vector<size_t> found = board.order();
  std::erase_if(found, [&](size_t entrant) { return board.entrants[entrant].is_rival; });
  return found;
}

Table ranks_table(const Leaderboard& board, MeasureGroup group, std::string title) {
  Table table{.title = std::move(title), .head = {"encoding"}};
  const bool is_first = group == MeasureGroup::TrainingSize;
  if (is_first) table.head.emplace_back("mean rank");
  for (const size_t entrant : board.order()) {
    std::vector<std::string>& row = table.rows.emplace_back(1, board.entrants[entrant].label);
    if (is_first) row.push_back(fmt::format("{:.2f}", board.mean_rank(entrant)));
    for (const Measure& measure : board.measures) {
      if (measure.group != group) continue;
      if (table.rows.size() == 1) table.head.push_back(measure.id);
      const std::optional<Estimate> own = measure.of(entrant);
      row.push_back(fmt::format("{} ({:g}{})", own ? measure.text(own->mean) : "n/a",
                                measure.ranks[entrant], measure.shares_rank(entrant) ? "=" : ""));
    }
  }
  table.note =
      group == MeasureGroup::Beyond ? "The same at the largest size that is evaluated."
      : group == MeasureGroup::Cost
          ? "A training step of the first stage, the peak of its tensors, and the encoding's own "
            "parameters."
          : "Means over seeds on test data: losses in nats, and accuracies in percent. A rank, in "
            "brackets, is 1, plus 1 for each encoding that is better by a paired 95% interval, and "
            "a half for each that ties or is unresolved; = marks a shared rank. The mean rank is "
            "over this table and the next.";
  return table;
}

Table duels_table(const Leaderboard& board, size_t entrant) {
  Table table{.title = board.entrants[entrant].label + " less each other encoding",
              .note = "The mean difference, paired by seed, with its 95% interval.",
              .head = {"measure"}};
  std::vector<size_t> others = board.order();
  std::erase(others, entrant);
  for (const size_t other : others) table.head.push_back(board.entrants[other].label);
  for (const Measure& measure : board.measures) {
    std::vector<std::string>& row = table.rows.emplace_back(1, measure.id);
    for (const size_t other : others) {
      const std::optional<Duel> duel = measure.duel(entrant, other);
      std::string& cell = row.emplace_back("n/a");
      if (!duel) continue;
      cell = measure.text(duel->difference.mean, true);
      if (duel->difference.margin && !measure.is_exact)
        cell += " ± " + measure.text(*duel->difference.margin);
      cell += fmt::format(" {}", duel->word());
    }
  }
  return table;
}

chart::Interval interval_of(const Estimate& own) {
  const double margin = own.margin.value_or(NAN);
  return {own.mean - margin, own.mean + margin};
}

chart::Chart gaps_chart(const Leaderboard& board, const Measure& measure) {
  const size_t leader = measure.leader();
  const std::string title =
      fmt::format("{}: difference from {}", measure.id, board.entrants[leader].label);
  chart::Chart chart{.kind = chart::Kind::Rows,
                     .name = "gaps-" + measure.id,
                     .title = title,
                     .caption = fmt::format("Paired by seed, with 95% intervals. {} is better.",
                                            measure.lower_is_better ? "Lower" : "Higher"),
                     .value = chart::Axis{title, "difference"},
                     .guides = {chart::Guide{0}}};
  for (size_t entrant = 0; entrant < board.entrants.size(); ++entrant) {
    if (const std::optional<Duel> duel = measure.duel(entrant, leader)) {
      chart.series.push_back(
          {entrant, {{.value = duel->difference.mean, .interval = interval_of(duel->difference)}}});
    }
  }
  std::ranges::stable_sort(chart.series, {},
                           [](const chart::Series& row) { return std::abs(row.data[0].value); });
  return chart;
}

/// Without a `quality`, of the mean rank.
chart::Chart tradeoff_chart(const Leaderboard& board, const Measure* quality, const Measure& time) {
  const std::string name = quality != nullptr ? quality->id : "mean rank";
  chart::Chart chart{.kind = chart::Kind::Scatter,
                     .name = "cost-" + (quality != nullptr ? quality->id : "rank"),
                     .title = name + " against step time",
                     .caption = quality == nullptr || quality->lower_is_better
                                    ? "Lower is better."
                                    : "Higher is better.",
                     .x = chart::Axis{"Step time (ms)", "step_ms"},
                     .value = chart::Axis{name, "mean"}};
  for (const size_t entrant : board.order()) {
    const std::optional<Estimate> cost = time.of(entrant);
    const std::optional<Estimate> own =
        quality != nullptr ? quality->of(entrant) : Estimate{1, board.mean_rank(entrant)};
    if (cost && own) chart.series.push_back({entrant, {chart::Datum{cost->mean, 0, own->mean}}});
  }
  chart.x.scale = scale_for(chart, &chart::Datum::x, 3);
  return chart;
}

std::vector<ChartCard> leaderboard_cards(const Leaderboard& board) {
  ChartCard ranks{"Ranks",
                  {{.kind = chart::Kind::Bars,
                    .name = "rank",
                    .title = "Mean rank",
                    .caption = "Over all measures of quality. Lower is better.",
                    .value = chart::Axis{"Mean rank (lower is better)", "mean_rank"}}}};
  for (const size_t entrant : board.order())
    ranks.charts[0].series.push_back({entrant, {{.value = board.mean_rank(entrant)}}});
  ChartCard gaps{"Ranks"};
  ChartCard costs{"Quality against cost"};
  const auto time = std::ranges::find(board.measures, "step_ms", &Measure::id);
  if (time != board.measures.end()) costs.charts.push_back(tradeoff_chart(board, nullptr, *time));
  for (const Measure& measure : board.measures) {
    gaps.charts.push_back(gaps_chart(board, measure));
    if (measure.group != MeasureGroup::Cost && time != board.measures.end())
      costs.charts.push_back(tradeoff_chart(board, &measure, *time));
  }
  std::vector cards{ranks, gaps, costs};
  for (ChartCard& card : cards) {
    std::erase_if(card.charts, [](const chart::Chart& chart) { return chart.series.empty(); });
    for (chart::Chart& chart : card.charts) std::ranges::replace(chart.name, '@', '-');
  }
  std::erase_if(cards, [](const ChartCard& card) { return card.charts.empty(); });
  return cards;
}

Json leaderboard_data(const Leaderboard& board) {
  Json data{{"title", board.title}, {"battery_version", kBatteryVersion}, {"notes", board.notes}};
  for (const Measure& measure : board.measures) {
    data["measures"].push_back({{"id", measure.id},
                                {"group", std::array{"training_size", "beyond", "cost"}.at(
                                              static_cast<size_t>(measure.group))},
                                {"lower_is_better", measure.lower_is_better},
                                {"resolution", measure.resolution}});
  }
  for (const size_t entrant : board.order()) {
    Json& own = data["encodings"].emplace_back(Json{{"label", board.entrants[entrant].label},
                                                    {"variant", board.entrants[entrant].variant},
                                                    {"mean_rank", board.mean_rank(entrant)}});
    if (!board.entrants[entrant].is_rival) own["verdict"] = verdict_on(board, entrant);
    for (const Measure& measure : board.measures) {
      const std::optional<Estimate> found = measure.of(entrant);
      Json& figure = own["figures"][measure.id] = {{"rank", measure.ranks[entrant]},
                                                   {"mean", found ? Json(found->mean) : Json()}};
      for (const auto& [seed, value] : measure.values[entrant])
        figure["seeds"][std::to_string(seed)] = value;
      for (size_t other = 0; other < board.entrants.size(); ++other) {
        const std::optional<Duel> duel = measure.duel(entrant, other);
        if (other == entrant || !duel) continue;
        figure["against"][board.entrants[other].label] = {
            {"difference", duel->difference.mean},
            {"margin", or_null(duel->difference.margin)},
            {"outcome", duel->word()}};
      }
    }
  }
  return data;
}

std::vector<Json> leaderboard_rows(const Json& data) {
  std::vector<Json> rows{
      {"encoding", "measure", "mean", "rank", "against", "difference", "margin", "outcome"}};
  for (const Json& own : data.at("encodings")) {
    for (const auto& [id, figure] : own.at("figures").items()) {
      for (const auto& [other, duel] : member_or_null(figure, "against").items()) {
        rows.push_back({own["label"], id, figure["mean"], figure["rank"], other, duel["difference"],
                        duel["margin"], duel["outcome"]});
      }
    }
  }
  return rows;
}

}  // namespace

std::string write_leaderboard(const Leaderboard& board, const fs::path& folder, bool as_json) {
  std::vector tables{ranks_table(board, MeasureGroup::TrainingSize, "At the training size"),
                     ranks_table(board, MeasureGroup::Beyond, "Beyond the training size"),
                     ranks_table(board, MeasureGroup::Cost, "Cost")};
  std::erase_if(tables, [](const Table& table) { return table.head.size() == 1; });
  std::vector<std::string> notes = board.notes;
  for (const size_t entrant : newcomers_of(board)) {
    tables.push_back(duels_table(board, entrant));
    notes.push_back(verdict_on(board, entrant));
  }
  chart::Legend legend;
  Json page{{"title", board.title}, {"notes", notes}, {"tables", tables}};
  for (const Entrant& entrant : board.entrants) {
    legend.push_back({entrant.label, legend.size()});
    page["arms"].push_back({{"label", entrant.label}});
  }
  const std::vector<ChartCard> cards = leaderboard_cards(board);
  const Json data = leaderboard_data(board);
  std::map<std::string, std::string> files{
      {"leaderboard.csv", as_csv(leaderboard_rows(data))},
      {"leaderboard.json", dump_json(data)},
      {"leaderboard.md", as_markdown(tables, notes)},
      {"leaderboard.tex", as_latex(tables, notes)},
      {"leaderboard.html", page_of_charts(page, cards, legend, board.order())}};
  add_chart_files(cards, legend, files);
  create_folder(folder);
  const fs::path written = write_report_files(folder, files).at("leaderboard.html");
  if (as_json) return dump_json(data) + "\n";
  return fmt::format("{}leaderboard: {}\n", as_text(tables, notes), written.string());
}

}  // namespace phasor
