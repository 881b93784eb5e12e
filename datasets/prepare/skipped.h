#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "datasets/prepare/output_folder.h"

namespace phasor {

/// The attachment that lists what was skipped, each with its reason.
inline constexpr std::string_view kSkippedFile = "skipped.txt";

std::string skipped_text(const std::vector<std::string>& skipped);

/// Warns of the `things` that are skipped because they `fault`, as in "images" that "cannot be
/// decoded". More than `allowed` are a UserError, and the work folder then has the whole list.
void report_skipped(const OutputFolder& out, const std::vector<std::string>& skipped,
                    int64_t allowed, std::string_view things, std::string_view fault);

}  // namespace phasor
