#include "launch/report/report.h"

#include <unistd.h>

#include "launch/report/data.h"
#include "launch/report/own_files.h"
#include "launch/report/page.h"
#include "launch/report/tables.h"
#include "launch/report/video.h"
#include "launch/sweep/record.h"
#include "platform/core/log.h"
#include "platform/core/version.h"

namespace phasor {

std::string write_report(const ReportRequest& request) {
  const fs::path& out = request.folders.at(0);
  // Of an array's jobs, the last to write must have read last. A run's lock is its trainer's.
  const bool is_writable = access(out.c_str(), W_OK) == 0;
  const auto lock = is_writable && fs::exists(out / kSweepFile) ? lock_sweep(out) : nullptr;
  const Runs runs = read_runs(request.folders);
  const Comparison comparison(runs.all, request.baseline ? request.baseline : runs.baseline,
                              request.baseline.has_value());
  const std::vector<Table> tables = headline_tables(comparison);

  Json page = report_data(comparison, /*for_charts=*/true);
  page.update({{"title", fs::canonical(out).filename().string()},
               {"written_by", fmt::format("phasor {} ({})", version(), commit())},
               {"tables", tables}});
  std::map<std::string, std::string> files{{"results.csv", as_csv(run_rows(comparison))},
                                           {"summary.csv", as_csv(summary_rows(comparison))},
                                           {"results.md", as_markdown(tables, comparison.notes)},
                                           {"results.tex", as_latex(tables, comparison.notes)},
                                           {"report.html", report_page(page)}};
  if (!page["task_tables"].empty())
    files["tasks.csv"] = as_csv(task_rows(comparison, page["task_tables"]));
  std::string text = as_text(tables, comparison.notes);
  if (is_writable) {
    text += fmt::format("report: {}\n", write_report_files(out, files).at("report.html").string());
  } else {
    log::warn("{} is read-only, so the report's files are not written", out);
  }
  return request.json ? dump_json(report_data(comparison, /*for_charts=*/false)) + "\n" : text;
}

}  // namespace phasor
