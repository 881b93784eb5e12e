#pragma once

#include <functional>

#include "datasets/video/benchmarks/kinds.h"

/// TempCompass (Liu et al. 2024), as in llyx97/TempCompass or lmms-lab/TempCompass.
namespace phasor {

BenchmarkKind tempcompass_multiple_choice();
BenchmarkKind tempcompass_yes_no();
BenchmarkKind tempcompass_caption_matching();

/// Visits the authors' predictions, or their rated results, with the id of each one's question.
void visit_tempcompass_replies(
    const std::string& text, const fs::path& file,
    const std::function<void(const std::string& id, const std::string& reply)>& visit);

}  // namespace phasor
