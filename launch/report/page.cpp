#include "launch/report/page.h"

#include "launch/report/chart/drawing.h"
#include "phasor_page.h"
#include "platform/core/installation.h"

namespace phasor {
namespace {

std::string in_base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view three = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i)
      bits = (bits << 8) | (i < three.size() ? static_cast<uint8_t>(three[i]) : 0);
    for (size_t i = 0; i < 4; ++i)
      text += i <= three.size() ? kDigits[(bits >> (18 - (6 * i))) & 63] : '=';
  }
  return text;
}

/// The `drawings` of a run's `eval`, each with its picture as a `data:` address in `source`. Only
/// files in the run's own `predictions` are read; one that is gone is left out.
Json embedded_drawings(const RunSummary& run, const Json& eval) {
  constexpr uint64_t kMostDrawingBytes = 1 << 20;
  Json drawings = Json::array();
  for (Json drawing : member_or_null(eval, "drawings")) {
    const fs::path file =
        run.folder / "predictions" / fs::path(drawing.value("file", "")).filename();
    if (std::error_code gone; fs::file_size(file, gone) > kMostDrawingBytes) continue;
    drawing["source"] = "data:image/jpeg;base64," + in_base64(read_file(file, kMostDrawingBytes));
    drawings.push_back(std::move(drawing));
  }
  return drawings;
}

/// Digits that a tooltip would not show only make the page larger.
Json shortened(const Json& cell) {
  if (!cell.is_number_float() || !std::isfinite(cell.get<double>())) return cell;
  return std::strtod(fmt::format("{:.6g}", cell.get<double>()).c_str(), nullptr);
}

/// The SVG, and for hovering each series' rows of the CSV file, with a place instead of the arm.
Json chart_data(const chart::Chart& chart, const chart::Legend& legend) {
  const chart::Drawing drawing = chart::lay_out(chart, legend);
  const std::vector<Json> rows = chart::data_rows(chart, legend);
  Json all = Json::array();
  auto row = rows.begin();
  for (const chart::Polyline& spots : drawing.spots) {
    Json& series = all.emplace_back(Json::array());
    for (const auto [x, y] : spots) {
      ++row;
      Json& point =
          series.emplace_back(Json::array({std::round(x * 10) / 10, std::round(y * 10) / 10}));
      std::transform(row->begin() + 1, row->end(), std::back_inserter(point), shortened);
    }
  }
  return {{"name", chart.name},
          {"title", chart.title},
          {"caption", chart.caption},
          {"svg", chart::as_svg(drawing, chart.title, chart.caption)},
          {"columns", Json(rows[0].begin() + 1, rows[0].end())},
          {"series", std::move(all)}};
}

}  // namespace

std::string report_page(Json data, const Charts& charts) {
  for (const size_t index : charts.arms) {
    const Arm& arm = charts.comparison.arms[index];
    if (const auto evaluated = evaluations_of(arm, arm.step); !evaluated.empty())
      data["arms"][index]["drawings"] =
          embedded_drawings(*evaluated.front().first, *evaluated.front().second);
  }
  return page_of_charts(std::move(data), charts.cards, charts.legend, charts.arms);
}

std::string page_of_charts(Json data, const std::vector<ChartCard>& cards,
                           const chart::Legend& legend, const std::vector<size_t>& shown) {
  for (const size_t index : shown)
    data["arms"][index]["swatch"] = chart::as_svg(chart::sample_of(legend[index].style), "", "");
  for (const char* list : {"runs", "task_tables"}) data.emplace(list, Json::array());
  data["written_by"] = fmt::format("phasor {} ({})", version(), commit());
  data["cards"] = Json::array();
  for (const ChartCard& card : cards) {
    Json& own = data["cards"].emplace_back(
        Json{{"section", card.section}, {"first_shown", card.first_shown}});
    for (const chart::Chart& chart : card.charts)
      own["charts"].push_back(chart_data(chart, legend));
  }
  constexpr std::string_view kMark = "/*DATA*/";
  // Without a <, nothing in the data can end its element.
  std::string text;
  for (const char c : dump_json(data)) text += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  std::string page = kPage;
  return page.replace(page.find(kMark), kMark.size(), text);
}

}  // namespace phasor
