#include "launch/report/report_files.h"

#include "launch/report/chart/drawing.h"
#include "launch/report/table.h"
#include "platform/core/checksum.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// Lists the checksums that each file has had as a report's.
constexpr const char* kLedgerFile = ".report.json";
constexpr uint64_t kMaxPageBytes = uint64_t{4} << 30;
constexpr std::chrono::seconds kCopyingTime{2};

using Ledger = std::map<std::string, std::set<std::string>>;

Ledger read_ledger(const fs::path& folder) {
  if (fs::exists(folder / kLedgerFile)) return read_json(folder / kLedgerFile).get<Ledger>();
  // Release 0.2.0 kept no list. It wrote the page last, and signed it.
  Ledger ledger;
  const fs::path page = folder / "report.html";
  if (!fs::is_regular_file(page) ||
      read_file(page, kMaxPageBytes).find(R"("written_by":"phasor )") == std::string::npos)
    return ledger;
  for (const char* name :
       {"report.html", "results.csv", "results.md", "results.tex", "summary.csv", "tasks.csv"}) {
    if (fs::is_regular_file(folder / name) &&
        fs::last_write_time(folder / name) <= fs::last_write_time(page) + kCopyingTime)
      ledger[name] = {checksum_of_file(folder / name)};
  }
  return ledger;
}

}  // namespace

std::map<std::string, fs::path> write_report_files(
    const fs::path& folder, const std::map<std::string, std::string>& files) {
  Ledger before = read_ledger(folder);
  Ledger ledger;
  std::map<std::string, fs::path> paths;
  for (const auto& [name, content] : files) {
    fs::path own = name;
    for (; fs::exists(folder / own); own.replace_extension(".phasor" + own.extension().string())) {
      const std::string found =
          fs::is_regular_file(folder / own) ? checksum_of_file(folder / own) : "";
      if (!before[own].contains(found)) continue;
      ledger[own].insert(found);  // It stays if this process is killed before the file is written.
      break;
    }
    if (own != name)
      log::warn("{} is not as a report wrote it, so it stays; see {}", folder / name, folder / own);
    ledger[own].insert(checksum_of(content));
    paths[name] = folder / own;
  }
  ledger.merge(before);
  write_json(folder / kLedgerFile, ledger);
  for (const auto& [name, content] : files) write_file_atomically(paths[name], content);
  return paths;
}

void add_chart_files(const std::vector<ChartCard>& cards, const chart::Legend& legend,
                     std::map<std::string, std::string>& files) {
  bool lacks_pdf = false;
  for (const ChartCard& card : cards) {
    for (const chart::Chart& chart : card.charts) {
      const chart::Drawing drawing = chart::lay_out(chart, legend);
      files[chart.name + ".csv"] = as_csv(chart::data_rows(chart, legend));
      files[chart.name + ".svg"] = chart::as_svg(drawing, chart.title, chart.caption);
      const auto pdf = chart::as_pdf(drawing, chart.title, chart.caption);
      if (pdf) files[chart.name + ".pdf"] = *pdf;
      lacks_pdf = !pdf;
    }
  }
  if (lacks_pdf) log::warn("this build writes charts only as SVG; PDF needs -DPHASOR_PDF=ON");
}

}  // namespace phasor
