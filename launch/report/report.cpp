#include "launch/report/report.h"

#include "launch/report/data.h"
#include "launch/report/page.h"
#include "launch/report/tables.h"
#include "launch/report/video.h"
#include "launch/sweep/record.h"
#include "platform/core/version.h"

namespace phasor {

std::string write_report(const ReportRequest& request) {
  const fs::path& out = request.folders.at(0);
  // Of an array's jobs, the last to write must have read last. A run's lock is its trainer's.
  const auto lock = fs::exists(out / kSweepFile) ? lock_sweep(out) : nullptr;
  const Runs runs = read_runs(request.folders);
  const Comparison comparison(runs.all, request.baseline ? request.baseline : runs.baseline,
                              request.baseline.has_value());
  const std::vector<Table> tables = headline_tables(comparison);

  Json page = report_data(comparison, /*for_charts=*/true);
  page.update({{"title", fs::canonical(out).filename().string()},
               {"written_by", fmt::format("phasor {} ({})", version(), commit())},
               {"tables", tables}});
  write_file_atomically(out / "results.csv", as_csv(run_rows(comparison)));
  write_file_atomically(out / "summary.csv", as_csv(summary_rows(comparison)));
  if (!page["task_tables"].empty())
    write_file_atomically(out / "tasks.csv", as_csv(task_rows(comparison, page["task_tables"])));
  write_file_atomically(out / "results.md", as_markdown(tables, comparison.notes));
  write_file_atomically(out / "results.tex", as_latex(tables, comparison.notes));
  write_file_atomically(out / "report.html", report_page(page));
  if (request.json) return dump_json(report_data(comparison, /*for_charts=*/false)) + "\n";
  return fmt::format("{}report: {}\n", as_text(tables, comparison.notes),
                     (out / "report.html").string());
}

}  // namespace phasor
