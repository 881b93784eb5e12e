#include "launch/report/report.h"

#include <unistd.h>

#include "launch/report/contents.h"
#include "launch/report/page.h"
#include "launch/report/report_files.h"
#include "launch/sweep/record.h"
#include "platform/core/log.h"

namespace phasor {

std::string write_report(const ReportRequest& request) {
  const fs::path& first = request.folders.at(0);
  const fs::path& out = request.out.empty() ? first : request.out;
  // Of an array's jobs, the last to write must have read last. A run's lock is its trainer's.
  const bool is_writable = access(out.c_str(), W_OK) == 0;
  const auto lock = is_writable && fs::exists(out / kSweepFile) ? lock_sweep(out) : nullptr;
  const Runs runs = read_runs(request.folders);
  const Comparison comparison(runs.all, request.baseline ? request.baseline : runs.baseline,
                              request.baseline.has_value());
  const std::vector<Table> tables = headline_tables(comparison);
  const Charts charts(comparison, request.plotted);

  const Json data = report_data(comparison);
  Json page = data;
  if (charts.arms.size() < comparison.arms.size()) {
    page["notes"].push_back(
        fmt::format("Charts show {} of {} arms. `phasor report --plot` chooses up to {}.",
                    charts.arms.size(), comparison.arms.size(), Charts::kMostArms));
  }
  page.update({{"title", fs::canonical(first).filename().string()}, {"tables", tables}});
  std::map<std::string, std::string> files{{"results.csv", as_csv(run_rows(comparison))},
                                           {"summary.csv", as_csv(summary_rows(comparison))},
                                           {"results.md", as_markdown(tables, comparison.notes)},
                                           {"results.tex", as_latex(tables, comparison.notes)},
                                           {"report.html", report_page(page, charts)}};
  if (!page["task_tables"].empty())
    files["tasks.csv"] = as_csv(task_rows(comparison, page["task_tables"]));
  if (!comparison.sensitivities.empty()) files["tuning.csv"] = as_csv(trial_rows(comparison));
  std::string text = as_text(tables, comparison.notes);
  if (!request.out.empty()) {
    create_folder(out);
    add_chart_files(charts.cards, charts.legend, files);
    if (request.plotted.empty() && charts.arms.size() < comparison.arms.size())
      log::warn("{}", page["notes"].back().get<std::string>());
  }
  if (is_writable || !request.out.empty()) {
    text += fmt::format("report: {}\n", write_report_files(out, files).at("report.html").string());
  } else {
    log::warn("{} is read-only, so the report's files are not written; see --out", out);
  }
  return request.json ? dump_json(data) + "\n" : text;
}

}  // namespace phasor
