#pragma once

#include "datasets/image/dense/prepare.h"

namespace phasor {

/// `sources` are annotation files or folders that have them: at most one for each split. The images
/// lie near them, or in or below `images` if that is not empty.
SceneSurvey survey_coco(const std::vector<fs::path>& sources, const fs::path& images,
                        const fs::path& out);

}  // namespace phasor
