#include "datasets/prepare/skipped.h"

#include <fmt/ranges.h>

#include <span>

#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

std::string skipped_text(const std::vector<std::string>& skipped) {
  return fmt::format("{}\n", fmt::join(skipped, "\n"));
}

void report_skipped(const OutputFolder& out, const std::vector<std::string>& skipped,
                    int64_t allowed, std::string_view things, std::string_view fault) {
  constexpr size_t kShown = 20;
  if (skipped.empty()) return;
  const std::string shown = fmt::format(
      "\n  {}{}", fmt::join(std::span(skipped).first(std::min(skipped.size(), kShown)), "\n  "),
      skipped.size() > kShown ? fmt::format("\n  and {} more", skipped.size() - kShown) : "");
  if (std::ssize(skipped) <= allowed) {
    log::warn("{} that {} are skipped, and listed in {}:{}", things, fault,
              out.folder() / kSkippedFile, shown);
    return;
  }
  const fs::path list = out.work_folder() / kSkippedFile;
  write_file_atomically(list, skipped_text(skipped));
  fail(
      "{0} of the {1} {2}, and --max-skipped allows {3}:{4}\n{5} lists them. "
      "Mend them, or pass --max-skipped {0} to do without; the work so far is kept",
      skipped.size(), things, fault, allowed, shown, list);
}

}  // namespace phasor
