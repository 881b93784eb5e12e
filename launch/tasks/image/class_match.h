#pragma once

#include "datasets/image/classification/image_dataset.h"
#include "launch/trainer/task/task.h"
#include "platform/config/config.h"

namespace phasor {

/// For each class of the data, the class of the `stored` model that it is; -1 for a number that the
/// data passes over. Refuses data with a class that the model lacks, or that may be another's.
std::vector<int64_t> match_classes(const ImageDataset& data, const std::string& split,
                                   const StoredModel& stored, const Config& config);

}  // namespace phasor
